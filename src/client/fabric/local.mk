EXTRA_DIST += src/client/fabric/libconvene-fabric.map

if HAVE_UCX
lib_LTLIBRARIES += libconvene-fabric.la
pkginclude_HEADERS += include/convene/fabric.h include/convene/fabric.hpp
dist_examples_DATA += examples/rma_ring.cpp examples/rpc_echo.cpp

nodist_libconvene_fabric_la_SOURCES = \
  merged/client/fabric.cpp \
  merged/client/fabric/base.cpp \
  merged/client/fabric/link.cpp \
  merged/client/fabric/shared.cpp \
  merged/client/fabric/ucx.cpp \
  merged/client/fabric/wire.cpp \
  merged/client/fabric/worker.cpp
libconvene_fabric_la_LIBADD = libconvene.la $(UCX_LIBS) $(SODIUM_SHARED_LIBS)
# -Wl, gets the archive past libtool untouched.
libconvene_fabric_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 -Wl,-rpath,'$$ORIGIN' \
  -Wl,--version-script=$(srcdir)/src/client/fabric/libconvene-fabric.map -Wl,libcommon.a
EXTRA_libconvene_fabric_la_DEPENDENCIES = libcommon.a src/client/fabric/libconvene-fabric.map

unit_test_sources += test/unit/fabric_test.cpp
unit_test_objects += merged/client/fabric/base.lo merged/client/fabric/wire.lo
endif
