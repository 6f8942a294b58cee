noinst_LIBRARIES += libdisplay.a
libdisplay_a_SOURCES = \
  src/client/display/console.cpp \
  src/client/display/full_screen.cpp \
  src/client/display/json.cpp \
  src/client/display/screen.cpp \
  src/client/display/terminal.cpp
