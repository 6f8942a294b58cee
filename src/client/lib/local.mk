lib_LTLIBRARIES += libconvene.la
pkginclude_HEADERS += include/convene/convene.h include/convene/convene.hpp
dist_examples_DATA += examples/hello.c

nodist_libconvene_la_SOURCES = merged/client/lib.cpp
EXTRA_DIST += src/client/lib/libconvene.map
EXTRA_libconvene_la_DEPENDENCIES = libcommon.a src/client/lib/libconvene.map

# Every rank loads this library, and loading libstdc++ would double its start-up time. Libtool's C++
# mode always links it, hence the C mode; -Wl, gets the archives past libtool untouched.
if STATIC_RUNTIME
libconvene_runtime = -Wl,-l:libstdc++.a -Wl,-lm -Wc,-static-libgcc
else
libconvene_runtime = -Wl,-lstdc++ -Wl,-lm
endif
libconvene_la_LINK = $(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(CC) \
  $(AM_CFLAGS) $(CFLAGS) $(AM_LDFLAGS) $(LDFLAGS) -version-info 0:0:0 \
  -Wl,--version-script=$(srcdir)/src/client/lib/libconvene.map \
  -Wl,libcommon.a $(libconvene_runtime) -o $@
