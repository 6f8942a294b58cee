noinst_LIBRARIES += libdaemon.a libcore.a
nodist_libcore_a_SOURCES = merged/daemon/core.cpp merged/daemon/core/root.cpp
unit_test_sources += test/unit/core_test.cpp
nodist_libdaemon_a_SOURCES = \
  merged/daemon/exec.cpp \
  merged/daemon/exec/mpi.cpp \
  merged/daemon/exec/python.cpp \
  merged/daemon/exec/torch.cpp \
  merged/daemon/front.cpp \
  merged/daemon/net.cpp \
  merged/daemon/travel.cpp \
  version.cpp

bin_PROGRAMS += bin/convened
bin_convened_SOURCES = src/daemon/app/main.cpp
nodist_bin_convened_SOURCES = merged/daemon/app.cpp
bin_convened_LDADD = libdaemon.a libcore.a libpmixgate.a libcommon.a $(EVENT_LIBS) $(SODIUM_LIBS)
bin_convened_LDFLAGS = $(AM_LDFLAGS) $(START_PATH_LDFLAGS)
unit_test_sources += test/unit/cipher_test.cpp test/unit/exec_test.cpp

# See travel/version.h.
daemon_sources := $(shell cd $(srcdir) && find src/common src/daemon -name '[!.]*.h' -o -name '[!.]*.cpp')
version.cpp: $(addprefix $(srcdir)/,$(daemon_sources)) Makefile
	$(AM_V_GEN)sum=$$(cd $(srcdir) && cat $(sort $(daemon_sources)) | cksum) && \
	  printf '#include "daemon/travel/version.h"\nconst char convene::travel::kVersion[] = "%s";\n' \
	    "$(VERSION)+$${sum%% *}" >$@
CLEANFILES += version.cpp
