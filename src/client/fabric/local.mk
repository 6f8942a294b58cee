EXTRA_DIST += src/client/fabric/convene-fabric.pc.in src/client/fabric/libconvene-fabric.map

if HAVE_UCX
lib_LTLIBRARIES += libconvene-fabric.la
pkginclude_HEADERS += include/convene/fabric.h include/convene/fabric.hpp
dist_examples_DATA += examples/rma_ring.cpp examples/rpc_echo.cpp

libconvene_fabric_la_SOURCES = \
  src/client/fabric/api.cpp \
  src/client/fabric/basics.cpp \
  src/client/fabric/channel.cpp \
  src/client/fabric/cipher.cpp \
  src/client/fabric/contact.cpp \
  src/client/fabric/cuda.cpp \
  src/client/fabric/fabric.cpp \
  src/client/fabric/frame.cpp \
  src/client/fabric/handlers.cpp \
  src/client/fabric/inbox.cpp \
  src/client/fabric/job.cpp \
  src/client/fabric/link.cpp \
  src/client/fabric/link_handshake.cpp \
  src/client/fabric/listener.cpp \
  src/client/fabric/operation.cpp \
  src/client/fabric/regions.cpp \
  src/client/fabric/remote_memory.cpp \
  src/client/fabric/service.cpp \
  src/client/fabric/settings.cpp \
  src/client/fabric/ucx_context.cpp \
  src/client/fabric/ucx_listener.cpp \
  src/client/fabric/ucx_worker.cpp \
  src/client/fabric/url.cpp \
  src/client/fabric/worker.cpp \
  src/client/fabric/worker_pool.cpp
libconvene_fabric_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CFLAGS)
libconvene_fabric_la_LIBADD = libconvene.la $(UCX_LIBS) $(SODIUM_SHARED_LIBS)
# -Wl, gets the archive past libtool untouched.
libconvene_fabric_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 -Wl,-rpath,'$$ORIGIN' \
  -Wl,--version-script=$(srcdir)/src/client/fabric/libconvene-fabric.map -Wl,libcommon.a
EXTRA_libconvene_fabric_la_DEPENDENCIES = libcommon.a src/client/fabric/libconvene-fabric.map

unit_test_sources += test/unit/fabric_test.cpp src/client/fabric/basics.cpp \
  src/client/fabric/cipher.cpp src/client/fabric/contact.cpp src/client/fabric/frame.cpp \
  src/client/fabric/url.cpp

pkgconfig_DATA += convene-fabric.pc
CLEANFILES += convene-fabric.pc
convene-fabric.pc: src/client/fabric/convene-fabric.pc.in Makefile
	$(AM_V_GEN)$(fill_in_paths) $(srcdir)/src/client/fabric/convene-fabric.pc.in >$@
endif
