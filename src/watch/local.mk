# It is preloaded and never linked to, so it is built as a program, without libtool. It goes into the
# user's programs, which have no sanitizer's runtime.
pkglibexec_PROGRAMS += libexec/convene/libconvene-watch.so
libexec_convene_libconvene_watch_so_SOURCES = \
  src/watch/calls.c \
  src/watch/communicators.c \
  src/watch/crash.c \
  src/watch/library.c \
  src/watch/recording.c
libexec_convene_libconvene_watch_so_CFLAGS = -pthread -fPIC -fvisibility=hidden \
  -fasynchronous-unwind-tables -Wall -Wextra -Wno-missing-field-initializers $(WERROR)
EXTRA_libexec_convene_libconvene_watch_so_DEPENDENCIES = src/watch/libconvene-watch.map
libexec_convene_libconvene_watch_so_LDADD = -ldl
libexec_convene_libconvene_watch_so_LINK = $(CC) $(CFLAGS) $(AM_LDFLAGS) $(LDFLAGS) -shared \
  -Wl,-z,now -Wl,--version-script=$(srcdir)/src/watch/libconvene-watch.map -o $@

# Its cost is promised whatever the build. Link-time optimisation would lose the symbols' versions.
$(libexec_convene_libconvene_watch_so_OBJECTS): override CFLAGS += -O2 -fno-lto

unit_test_sources += test/unit/watch_test.cpp
