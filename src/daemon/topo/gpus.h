#pragma once

#include "daemon/topo/machine.h"

namespace convene::topo {

// The GPUs that a job may use: those of an inherited CUDA_VISIBLE_DEVICES or its kin, else all.
class VisibleGpus {
 public:
  struct Device {
    std::string name;  // as the variable takes it
    std::string id;    // its place on the bus if that is known, so that all jobs call it the same
    CpuSet near;       // empty if it is not known
  };

  VisibleGpus(const Machine& machine, const std::vector<std::string>& environment);

  const std::vector<Device>& devices() const { return devices_; }
  // "2 GPUs in CUDA_VISIBLE_DEVICES=4,5"
  std::string describe() const;
  // The variables that show a rank only these devices.
  std::vector<std::string> variables_for(const std::vector<std::string>& names) const;

 private:
  void narrow(std::string_view variable, std::string_view list, const std::vector<Gpu>& installed);

  std::vector<Device> devices_;
  std::vector<std::string> variables_;  // each is set to a rank's list
  std::string inherited_;               // NAME=VALUE
  bool needs_bus_order_ = false;
};

}  // namespace convene::topo
