noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = src/common/fmt.cpp
nodist_libcommon_a_SOURCES = \
  merged/common/base.cpp \
  merged/common/hang.cpp \
  merged/common/hosts.cpp \
  merged/common/io.cpp \
  merged/common/os.cpp \
  merged/common/placer.cpp \
  merged/common/wire.cpp

unit_test_sources += \
  test/unit/base_test.cpp \
  test/unit/hosts_test.cpp \
  test/unit/os_test.cpp \
  test/unit/wire_test.cpp

# This lets GCC inline fmt's one call to ceil, for which every start would load libm.
src/common/fmt.$(OBJEXT): AM_CXXFLAGS += -fno-trapping-math
