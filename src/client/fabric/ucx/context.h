#pragma once

#include <ucp/api/ucp.h>

#include <vector>

#include "client/fabric/base/buffer.h"
#include "client/fabric/base/settings.h"
#include "client/fabric/wire/contact.h"

namespace convene::fabric {

// Throws "cannot WHAT: <UCX's reason>" unless the status is UCS_OK.
void check_ucx(ucs_status_t status, std::string_view what, int failure = CONVENE_ERR_SYSTEM);

inline ucs_memory_type_t ucx_memory_type(convene_memory_t memory) {
  return memory == CONVENE_MEMORY_CUDA ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST;
}

// Collects what `print` writes. Some things UCX tells only as text.
std::string printed(const std::function<void(FILE*)>& print);

class UcxContext {
 public:
  explicit UcxContext(const Settings& settings);

  ucp_context_h get() const { return context_.get(); }
  const Transports& transports() const { return transports_; }
  // Throws unless each piece has memory, of a type that UCX here can move.
  void check(Pieces pieces) const;
  void check(convene_memory_t memory) const;

 private:
  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, ucp_cleanup};
  Transports transports_;
  bool has_cuda_ = false;
};

}  // namespace convene::fabric
