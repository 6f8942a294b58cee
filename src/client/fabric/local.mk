EXTRA_DIST += src/client/fabric/libconvene-fabric.map

if HAVE_UCX
lib_LTLIBRARIES += libconvene-fabric.la
pkginclude_HEADERS += include/convene/fabric.h include/convene/fabric.hpp
dist_examples_DATA += examples/rma_ring.cpp examples/rpc_echo.cpp

libconvene_fabric_la_SOURCES = \
  src/client/fabric/api.cpp \
  src/client/fabric/fabric.cpp \
  src/client/fabric/base/buffer.cpp \
  src/client/fabric/base/clock.cpp \
  src/client/fabric/base/completion.cpp \
  src/client/fabric/base/cuda.cpp \
  src/client/fabric/base/failure.cpp \
  src/client/fabric/base/settings.cpp \
  src/client/fabric/base/thread.cpp \
  src/client/fabric/link/call.cpp \
  src/client/fabric/link/channel.cpp \
  src/client/fabric/link/handshake.cpp \
  src/client/fabric/link/link.cpp \
  src/client/fabric/link/remote_memory.cpp \
  src/client/fabric/link/service.cpp \
  src/client/fabric/shared/handlers.cpp \
  src/client/fabric/shared/job.cpp \
  src/client/fabric/shared/regions.cpp \
  src/client/fabric/ucx/context.cpp \
  src/client/fabric/ucx/listener.cpp \
  src/client/fabric/ucx/worker.cpp \
  src/client/fabric/wire/cipher.cpp \
  src/client/fabric/wire/contact.cpp \
  src/client/fabric/wire/frame.cpp \
  src/client/fabric/wire/url.cpp \
  src/client/fabric/worker/inbox.cpp \
  src/client/fabric/worker/listener.cpp \
  src/client/fabric/worker/pool.cpp \
  src/client/fabric/worker/worker.cpp
libconvene_fabric_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CFLAGS)
libconvene_fabric_la_LIBADD = libconvene.la $(UCX_LIBS) $(SODIUM_SHARED_LIBS)
# -Wl, gets the archive past libtool untouched.
libconvene_fabric_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 -Wl,-rpath,'$$ORIGIN' \
  -Wl,--version-script=$(srcdir)/src/client/fabric/libconvene-fabric.map -Wl,libcommon.a
EXTRA_libconvene_fabric_la_DEPENDENCIES = libcommon.a src/client/fabric/libconvene-fabric.map

unit_test_sources += test/unit/fabric_test.cpp \
  src/client/fabric/base/buffer.cpp \
  src/client/fabric/base/failure.cpp \
  src/client/fabric/wire/cipher.cpp \
  src/client/fabric/wire/contact.cpp \
  src/client/fabric/wire/frame.cpp \
  src/client/fabric/wire/url.cpp
endif
