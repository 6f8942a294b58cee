#pragma once

#include <map>
#include <memory>

#include "common/os/frame_connection.h"
#include "common/wire/ship_messages.h"
#include "daemon/ship/copies.h"

namespace convene::ship {

// One shipment on this host: what has come from above, how far each child has got, and the copies.
//
// A host with children stores the archive as it is, since ranks may change the copies. A leaf
// unpacks it as it comes, and stores nothing else.
class Transfer {
 public:
  Transfer(FrameConnection& daemon, const wire::ShipSetup& setup, wire::Shipment shipment)
      : daemon_(daemon), setup_(setup), shipment_(std::move(shipment)) {}

  // Asks the parent for all that is still missing.
  void ask_afresh();
  // These three throw Error if the archive cannot be stored or read, or by a leaf be unpacked.
  void take(std::uint64_t offset, std::string_view bytes);
  void unpack_for(JobNumber job);
  // Does a little of what is due, and gives whether there was any.
  bool work();

  void on_want(HostIndex child, const wire::ShipWant& want);
  // Tells the children, and the jobs that wait.
  void give_up(const std::string& problem);
  bool is_whole() const { return received_ == shipment_.size; }
  bool has_ready_copies() const { return copies_ && copies_->are_ready(); }
  // Where the ranks' own files are kept; empty if there are none, or it has been said before.
  std::string news_of_results();

 private:
  struct Child {
    std::uint64_t sent = 0;
    std::uint64_t until = 0;
  };

  bool stores_archive() const { return setup_.is_root || setup_.has_children; }
  void ask(bool rewinds);
  void open_archive();
  std::string_view read_archive(std::uint64_t offset, std::uint64_t end);
  void unpack(std::string_view bytes);
  void answer_jobs(const std::string& problem);

  FrameConnection& daemon_;
  const wire::ShipSetup& setup_;
  const wire::Shipment shipment_;
  std::uint64_t received_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::string place_;  // of the archive
  Fd archive_;
  std::map<HostIndex, Child> children_;
  std::unique_ptr<Copies> copies_;
  std::vector<JobNumber> waiting_;
  bool has_told_of_results_ = false;
};

}  // namespace convene::ship
