libcommon_a_SOURCES += \
  src/common/hosts/allocation.cpp \
  src/common/hosts/deal.cpp \
  src/common/hosts/host_list.cpp \
  src/common/hosts/host_names.cpp \
  src/common/hosts/hostfile.cpp \
  src/common/hosts/slurm.cpp \
  src/common/hosts/ssh.cpp
unit_test_sources += test/unit/hosts_test.cpp
