#include "client/fabric/base/cuda.h"

#include <dlfcn.h>

#include <algorithm>

#include "client/fabric/base/failure.h"

namespace convene::fabric {
namespace {

struct Driver {
  Driver() {
    load(set_context, "cuCtxSetCurrent");
    load(copy_to_device, "cuMemcpyHtoD_v2");
  }

  template <class Function>
  void load(Function& function, const char* name) {
    function = library ? reinterpret_cast<Function>(dlsym(library, name)) : nullptr;
    if (!function) throw Failure(CONVENE_ERR_UNSUPPORTED, "the CUDA driver cannot be loaded");
  }

  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  int (*set_context)(void*);
  int (*copy_to_device)(uintptr_t, const void*, size_t);
};

const Driver& driver() {
  static const Driver kDriver;
  return kDriver;
}

}  // namespace

void require_cuda_driver() {
  driver();
}

void use_cuda_context(void* context) {
  // A bad context shows as the failure of the first copy or transfer that needs it.
  if (context != nullptr) driver().set_context(context);
}

void copy_to(const Buffer& destination, const char* source) {
  if (destination.memory == CONVENE_MEMORY_HOST) {
    std::copy_n(source, destination.size, static_cast<char*>(destination.data));
  } else if (int error = driver().copy_to_device(reinterpret_cast<uintptr_t>(destination.data),
                                                 source, destination.size)) {
    throw Failure(CONVENE_ERR_SYSTEM, "a copy to the GPU failed with CUDA error {}", error);
  }
}

}  // namespace convene::fabric
