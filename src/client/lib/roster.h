// The clients of this process, which a fork must find in a consistent state.
#pragma once

#include <mutex>

namespace convene::client {

class Client;

namespace roster {

void add(Client* client, std::mutex* its_lock);
void remove(Client* client);
// Whether it was the last of the clients that this process made itself.
bool note_finalized();

}  // namespace roster
}  // namespace convene::client
