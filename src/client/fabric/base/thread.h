#pragma once

#include <functional>
#include <thread>

namespace convene::fabric {

// Starts a thread that leaves the program's signals to the program's threads.
std::thread start_thread(const char* name, std::function<void()> body);

}  // namespace convene::fabric
