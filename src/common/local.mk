noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = \
  src/common/base/error.cpp \
  src/common/base/format.cpp \
  src/common/base/log.cpp \
  src/common/base/placement.cpp \
  src/common/base/rank_set.cpp \
  src/common/base/text.cpp \
  src/common/io/listener.cpp \
  src/common/io/loop.cpp \
  src/common/io/stream.cpp \
  src/common/os/capture.cpp \
  src/common/os/devices.cpp \
  src/common/os/fd.cpp \
  src/common/os/frame_connection.cpp \
  src/common/os/linked_mpi.cpp \
  src/common/os/mapping.cpp \
  src/common/os/network.cpp \
  src/common/os/run_directory.cpp \
  src/common/os/system.cpp \
  src/common/os/text_file.cpp \
  src/common/wire/codec.cpp \
  src/common/wire/frame.cpp \
  src/common/wire/inbox.cpp \
  src/common/wire/job.cpp \
  src/common/wire/segment.cpp

unit_test_sources += test/unit/base_test.cpp test/unit/os_test.cpp test/unit/wire_test.cpp

# This lets GCC inline fmt's one call to ceil, for which every start would load libm.
src/common/base/format.$(OBJEXT): AM_CXXFLAGS += -fno-trapping-math
