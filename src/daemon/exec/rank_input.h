#pragma once

#include <map>

#include "common/io/stream.h"

namespace convene::exec {

// Feeds the launcher's standard input to the ranks on this host that read it. The launcher's window
// bounds what is held here.
class RankInput {
 public:
  using Report = std::function<void(std::uint64_t taken, bool closed)>;

  RankInput(io::Loop& loop, Report report) : loop_(loop), report_(std::move(report)) {}

  void add(Rank rank, Fd fd);
  void remove(Rank rank);
  // Nothing is written until every reader is there.
  void begin();
  // Empty data ends the input.
  void feed(const Bytes& data);

 private:
  void review();

  io::Loop& loop_;
  Report report_;
  std::map<Rank, std::shared_ptr<io::Stream>> readers_;
  std::vector<Bytes> early_;
  bool begun_ = false;
  bool ended_ = false;
  bool closed_ = false;
  std::uint64_t fed_ = 0;
  std::uint64_t reported_ = 0;
};

}  // namespace convene::exec
