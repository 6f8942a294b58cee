noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = \
  src/common/base/error.cpp \
  src/common/base/format.cpp
