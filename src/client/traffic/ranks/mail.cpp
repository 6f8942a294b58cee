#include "client/traffic/ranks/mail.h"

#include <utility>

#include "common/base/error.h"
#include "common/base/limits.h"

namespace convene::traffic {
namespace {

// The first byte of each piece.
constexpr char kMoreFollows = '+';
constexpr char kLastPiece = '.';

}  // namespace

Mail::Mail(Client& client, Rank writer)
    : client_(client),
      prefix_(fmt::format("traffic/{}/{}/", client.attribute(client.rank(), "job"), writer)) {}

void Mail::send(std::string_view message) {
  do {
    const std::string_view piece = message.substr(0, limits::kNameValue - 1);
    message.remove_prefix(piece.size());
    client_.publish(name_of(next_++),
                    (message.empty() ? kLastPiece : kMoreFollows) + std::string(piece));
  } while (!message.empty());
}

std::optional<Bytes> Mail::receive(Millis patience) {
  for (;;) {
    const void* data = nullptr;
    std::size_t size = 0;
    const int status = convene_lookup(client_.native_handle(), name_of(next_).c_str(),
                                      static_cast<int>(patience), &data, &size);
    if (status == CONVENE_ERR_NOT_FOUND || status == CONVENE_ERR_TIMEOUT) return std::nullopt;
    if (status != CONVENE_OK) throw Exception(status, convene_last_error());
    ++next_;
    const std::string_view piece(static_cast<const char*>(data), size);
    partial_ += piece.substr(1);
    if (piece.starts_with(kLastPiece)) return Bytes(std::exchange(partial_, {}));
  }
}

void Mail::discard() {
  while (discarded_ < next_) client_.unpublish(name_of(discarded_++));
}

}  // namespace convene::traffic
