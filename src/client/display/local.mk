noinst_LIBRARIES += libdisplay.a
nodist_libdisplay_a_SOURCES = merged/client/display.cpp
