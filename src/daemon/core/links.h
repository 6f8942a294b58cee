// Delivers frames between daemons exactly once and in order, though links break and daemons die.
//
// A daemon keeps each frame that it sends on a link until the other end acknowledges it, and that
// end does so only when whatever it passed on has been acknowledged in turn. So if a daemon dies,
// its neighbours still have every frame that was in its hands, and send these again on the links
// that take the place of its own.
//
// Some of those will have arrived already. Frames to and from the root therefore carry a number, by
// which repeats are dropped. It stands in the header field that would otherwise always name the
// root. The other frames, those of gets and fences, do no harm when they come twice.
#pragma once

#include <deque>
#include <map>

#include "daemon/core/agenda.h"
#include "daemon/core/effects.h"
#include "daemon/core/tree_shape.h"

namespace convene::core {

class Links {
 public:
  // A link is known by the child at its other end, or is this one.
  static constexpr HostIndex kUp = UINT32_MAX;

  Links(TreeShape& shape, Effects& effects, const Millis& now);

  // Whether it is a frame to or from the root.
  static bool is_numbered(wire::Kind kind);

  // Gives false for a frame that needs no handling. Otherwise what is sent until handled() holds
  // back this frame's acknowledgement.
  bool receive(HostIndex link, const wire::Frame& frame);
  void handled();

  void send_to_root(wire::Frame frame);
  void send_up(wire::Frame frame) { send(kUp, {std::move(frame)}); }
  // To the host in its tag. If that has been lost, so is the frame.
  void send_toward(wire::Frame frame);
  // To each child that has any of `audience` on or below it.
  void send_down(const wire::Frame& frame, const HostSet& audience);
  // For what the sender makes afresh for a new link. It is dropped while the link is broken.
  void send_unkept(HostIndex link, wire::Frame frame);

  // A new connection has been made, on which all that is kept goes again.
  void attach(HostIndex link);
  void detach(HostIndex link) { links_.at(link).is_attached = false; }
  // False if so much went unacknowledged that some of it had to be dropped.
  bool can_resume(HostIndex link) const { return links_.at(link).forgotten == 0; }

  // These change the shape too. Both parts of a split branch get what was kept for their hosts.
  void split_at(HostIndex host);
  void add_leaf(HostIndex host);
  void remove(HostIndex child);
  // At the root: these hosts' frames will be numbered as those of this life.
  void expect(const HostSet& hosts, std::uint32_t life);

  Millis next_deadline() const { return acks_due_.next(); }
  void on_deadline();
  bool is_idle() const;

 private:
  static constexpr HostIndex kNoLink = UINT32_MAX - 1;

  struct Kept {
    wire::Frame frame;
    HostSet audience;  // none if it is for the one host in its tag
    // The frame that it was sent for, whose acknowledgement it holds back.
    HostIndex cause_link = kNoLink;
    std::uint64_t cause_count = 0;
  };

  // The counts start again with each connection.
  struct Link {
    bool is_attached = false;
    std::deque<Kept> kept;
    std::size_t kept_bytes = 0;
    std::uint64_t released = 0;   // sent, and no longer kept
    std::uint64_t forgotten = 0;  // how many of those the other end has yet to acknowledge
    std::uint64_t received = 0;
    std::uint64_t acknowledged = 0;
    std::size_t unacknowledged_bytes = 0;
    std::map<std::uint64_t, std::uint32_t> held;  // by count: how many kept frames hold it back
  };

  bool is_repeat(HostIndex link, const wire::Frame& frame);
  void send(HostIndex link, Kept kept);
  void keep(Link& link, Kept kept);
  void transmit(HostIndex link, const Kept& kept);
  void release_oldest(Link& link);
  void release(const Kept& kept);
  void on_ack(Link& link, std::uint64_t count);
  void acknowledge(HostIndex link, bool is_due);

  TreeShape& shape_;
  Effects& effects_;
  const Millis& now_;
  std::map<HostIndex, Link> links_;
  Agenda<HostIndex> acks_due_;
  HostIndex handling_ = kNoLink;

  std::uint32_t last_up_;                   // the number of this host's latest frame to the root
  std::optional<std::uint32_t> last_down_;  // of the latest from the root
  bool may_get_repeats_ = false;            // from the root, after a new connection
  std::vector<std::uint32_t> last_heard_;   // at the root, by host
};

}  // namespace convene::core
