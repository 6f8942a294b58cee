// A daemon's link to its parent. When that breaks, the daemon calls the parent again. Failing that,
// or if the link goes silent, it calls the root and is sent down the tree to whoever is to be its
// parent now; see core/healing.h. Its ranks go on meanwhile. It gives up when it is refused, when
// the root has gone, or when its patience runs out.
#pragma once

#include "daemon/core/access.h"
#include "daemon/net/dialer.h"
#include "daemon/net/join.h"

namespace convene::net {

class Uplink {
 public:
  struct Hooks {
    core::Access core;
    io::Callback on_attached;  // not for the first link
    // Unless the root has gone, it may have started this host's jobs again elsewhere.
    std::function<void(const std::string& why, bool has_root_gone)> on_lost;
  };

  Uplink(io::Loop& loop, const Membership& membership, Hooks hooks);

  void send(const wire::Frame& frame) {
    if (link_) link_->send(frame);
  }
  // Call at the heartbeat's interval.
  void beat();
  // The tree is closing, so a link that breaks is not made again.
  void expect_close() { is_closing_ = true; }

  // Null while there is none.
  const Link* link() const { return link_.get(); }
  Millis silence() const { return silence_; }
  const wire::Redirect& root() const { return root_; }

 private:
  enum class Callee { old_parent, root, on_the_way };

  void use(std::shared_ptr<Link> link);
  void on_closed(const std::string& why);
  void call(const wire::Redirect& target, Callee callee);
  void on_answer(Dialer::Outcome outcome, const wire::Redirect& target, Callee callee);
  bool wants_new_link() const;
  void give_up(const std::string& why, bool has_root_gone = false);

  io::Loop& loop_;
  Hooks hooks_;
  const wire::TreeSpec& spec_;
  const std::string secret_;
  const wire::Redirect root_;
  wire::Redirect parent_is_at_;
  std::shared_ptr<Link> link_;
  std::shared_ptr<Dialer> dialer_;
  io::Timer next_call_;
  Millis silence_ = 0;
  bool root_answers_ = false;
  bool is_closing_ = false;
  bool is_lost_ = false;
};

// How long a silent neighbour is waited for, if there is nothing better to do.
inline Millis patience_of(const wire::TreeSpec& tree) {
  return std::max(tree.dead_after, tree.patience);
}

}  // namespace convene::net
