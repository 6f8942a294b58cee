#pragma once

#include <map>

#include "common/io/stream.h"

namespace convene::exec {

// Feeds the launcher's standard input to the ranks on this host that read it. The launcher's window
// bounds what is held here.
//
// Bytes count as taken once they are in a rank's pipe, but for a short first piece: that counts
// only when the rank has read from it, so that the launcher can leave unwanted input where it is.
class RankInput {
 public:
  using Report = std::function<void(std::uint64_t taken, bool closed)>;

  RankInput(io::Loop& loop, Report report);

  void add(Rank rank, Fd fd);
  void remove(Rank rank);
  // False once the rank's input has ended, or if it has none.
  bool is_open_for(Rank rank) const { return readers_.contains(rank); }
  // Nothing is written until every reader is there.
  void begin();
  // Empty data ends the input.
  void feed(const Bytes& data);

 private:
  void offer(std::string_view first_piece);
  void check_offer();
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
  std::optional<Millis> offered_at_;  // while the first piece is unread
  io::Timer next_check_;
};

}  // namespace convene::exec
