#include "client/cli/launch/ship_upload.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "client/cli/tree/working_directory.h"
#include "common/base/text.h"
#include "common/os/this_process.h"
#include "common/wire/ship_messages.h"

namespace convene {
namespace {

std::string with_length(std::string_view bytes) {
  std::string length(sizeof(std::uint32_t), '\0');
  store_little_endian(length.data(), static_cast<std::uint32_t>(bytes.size()));
  return length.append(bytes);
}

wire::Shipment describe_shipment(const ShipList& list) {
  wire::Shipment shipment;
  shipment.id = load_little_endian<std::uint64_t>(random_bytes(8).data()) >> 1 | 1;
  shipment.size =
      wire::ArchiveChecksum::kKeySize + with_length("").size() + wire::ArchiveChecksum::kSize;
  for (const auto& [name, item] : list.items())
    shipment.size += with_length(wire::encode(item.entry)).size() + item.entry.size;
  const std::string place = variable_or("CONVENE_SHIP_DIR");
  if (!place.empty()) shipment.place = absolute_path(place);
  return shipment;
}

class ArchiveUpload {
 public:
  ArchiveUpload(wire::Shipment shipment, Control& control)
      : shipment_(std::move(shipment)), control_(control) {}

  void add(const ShipList::Item& item) {
    append(with_length(wire::encode(item.entry)));
    if (item.entry.type != wire::ArchiveEntry::Type::file) return;
    // It must not wait, should a pipe have taken the file's place.
    const Fd file(open(item.source.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    const std::string failure = fmt::format("cannot ship '{}'", printable(item.source));
    if (!file) fail_errno(failure);
    std::uint64_t total = 0;
    for (ssize_t got = 1; got > 0 && total <= item.entry.size; total += got) {
      got = read(file.get(), buffer_.data(), buffer_.size());
      if (got < 0) fail_errno(failure);
      if (total + got <= item.entry.size) append(std::string_view(buffer_).substr(0, got));
    }
    struct stat facts {};
    if (total != item.entry.size || fstat(file.get(), &facts) != 0 ||
        ShipList::stamp_of(facts) != item.stamp) {
      fail("{}: it changed while it was being read", failure);
    }
  }

  void finish() {
    append(with_length(""));
    piece_ += checksum_.finish();
    send_piece();
  }

 private:
  static constexpr std::size_t kUploadSize = 512 * limits::kKiB;

  void append(std::string_view bytes) {
    checksum_.add(bytes);
    piece_ += bytes;
    if (piece_.size() >= kUploadSize) send_piece();
  }

  void send_piece() {
    const wire::ShipUpload upload{shipment_, sent_, Bytes::borrow(piece_)};
    const wire::Reply reply = control_.call<wire::Reply>(upload, kForever).value();
    if (reply.failed()) throw Error(reply.message);
    sent_ += piece_.size();
    piece_.clear();
  }

  const wire::Shipment shipment_;
  Control& control_;
  std::string piece_ = random_bytes(wire::ArchiveChecksum::kKeySize);
  wire::ArchiveChecksum checksum_{piece_};
  std::string buffer_ = std::string(kUploadSize, '\0');
  std::uint64_t sent_ = 0;
};

}  // namespace

wire::Shipment upload_shipment(const ShipList& list, Control& control) {
  wire::Shipment shipment = describe_shipment(list);
  ArchiveUpload upload(shipment, control);
  for (const auto& [name, item] : list.items()) upload.add(item);
  upload.finish();
  return shipment;
}

}  // namespace convene
