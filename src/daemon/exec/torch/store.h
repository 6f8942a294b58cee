// The key-value store in which the ranks of a PyTorch job meet. torchrun's agent serves it, so that
// it is still there when rank 0 has exited; here the daemon on rank 0's host does. The protocol has
// no authentication, so the store keeps out whom it can, and bounds what the rest can make it hold.
#pragma once

#include "common/io/listener.h"
#include "common/io/stream.h"
#include "daemon/exec/torch/table.h"

namespace convene::exec::torch {

class Store {
 public:
  // The protocol cannot tell a rank why it was hung up on, so `complain` does, once.
  using Complain = std::function<void(const std::string& problem)>;
  Store(io::Loop& loop, Fd listener, std::uint32_t ranks, Complain complain);

 private:
  struct Client {
    std::shared_ptr<io::Stream> stream;
    Parser parser;
    std::size_t buffered = 0;  // as last counted
    bool is_known = false;     // it has made a request that PyTorch would
    bool has_overflowed = false;
  };

  bool is_another_user(int socket) const;
  void on_connection(Fd socket);
  void on_bytes(ClientId id, wire::Inbox& inbox);
  void send(ClientId id, std::string_view bytes);
  void count_buffers(Client& client);
  bool is_full() const;
  void drop(ClientId id);
  void complain(const std::string& problem);

  io::Loop& loop_;
  const std::size_t most_clients_;
  Complain complain_;
  std::set<std::string> own_addresses_;
  Table table_;
  std::map<ClientId, Client> clients_;
  ClientId last_client_ = 0;
  std::size_t buffered_ = 0;  // of all clients, in both directions
  io::Listener listener_;
};

}  // namespace convene::exec::torch
