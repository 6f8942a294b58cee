libcli_a_SOURCES += \
  src/client/cli/doctor/doctor.cpp \
  src/client/cli/doctor/findings.cpp \
  src/client/cli/doctor/probe.cpp \
  src/client/cli/doctor/program.cpp
