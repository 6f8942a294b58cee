// Frames from a rank, a proxy or a control client, through the native front end and the core.
#include "common/base/error.h"
#include "fuzz.h"
#include "rig.h"

using namespace convene;

namespace {

// Payloads behind well-formed headers, which random changes would seldom get past.
std::string as_frames(std::string_view input) {
  std::string frames;
  while (input.size() >= 2) {
    const std::string_view payload = input.substr(2, static_cast<unsigned char>(input[1]));
    char header[wire::kHeaderSize];
    wire::write_header(header, {static_cast<wire::Kind>(input[0] & 63), 0, 0,
                                static_cast<std::uint32_t>(payload.size())});
    frames.append(header, sizeof header).append(payload);
    input.remove_prefix(2 + payload.size());
  }
  return frames;
}

void read_as_segment(std::string_view input) try {
  const wire::Segment segment(input);
  segment.find({1, 0}, "key");
  segment.records();
} catch (const Error&) {
  return;
}

}  // namespace

void fuzz(std::string_view input) {
  if (input.size() < 2) return;
  const int mode = input[0] & 7;
  input.remove_prefix(1);
  if (mode == 7) return read_as_segment(input);
  fuzzing::Rig rig;
  const auto session = front::make_native_session(rig);
  if (mode == 6) return rig.feed(*session, input);
  wire::Ident caller{.role = static_cast<wire::Role>(mode % 3), .job = "tree"};
  if (caller.role == wire::Role::control) caller.version = wire::kControlVersion;
  const std::string ident = wire::frame_of(caller);
  rig.feed(*session, mode < 3 ? std::string(input) : input[0] + as_frames(input.substr(1)), ident);
}
