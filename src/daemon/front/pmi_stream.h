#pragma once

#include "common/io/stream.h"

namespace convene::front {

// A rank's PMI connection. The rank sends thousands of small requests and sleeps until each is
// answered, so what counts is how often it is woken. Replies are therefore written at once. And
// since taking bytes from a unix socket wakes their sender in vain, requests are only peeked at,
// and taken later in batches.
class PmiStream : public io::Stream {
 public:
  // `on_lull` is asked, when no further request has come yet, whether to look once more.
  PmiStream(io::Loop& loop, Fd fd, Handlers handlers, std::function<bool()> on_lull);

  using Stream::send;
  void send(std::string_view bytes) override;

 private:
  void on_readable() override;
  ssize_t receive(std::span<char> room) override;
  bool read_once() override;
  void stop() override;
  void take_peeked();

  std::function<bool()> on_lull_;
  io::Timer read_more_;
  const bool peeks_;  // not on a pseudo-terminal
  std::size_t peeked_ = 0;
  std::size_t replies_since_taking_ = 0;
};

}  // namespace convene::front
