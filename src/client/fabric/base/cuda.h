// The two calls that the fabric needs from the CUDA driver, which is loaded on first use.
#pragma once

#include "client/fabric/base/buffer.h"

namespace convene::fabric {

// Throws if there is no driver.
void require_cuda_driver();
// Makes a CUcontext the calling thread's. Does nothing with a null one.
void use_cuda_context(void* context);
// Copies host memory to memory of any type.
void copy_to(const Buffer& destination, const char* source);

}  // namespace convene::fabric
