#pragma once

#include <optional>

#include "common/wire/archive.h"

namespace convene::ship {

// Takes an archive apart as it arrives, in pieces of any size. It touches no file.
class ArchiveReader {
 public:
  class Sink {
   public:
    virtual ~Sink() = default;
    // The entry's path is relative, and has no part that is empty, "." or "..".
    virtual void begin(const wire::ArchiveEntry& entry) = 0;
    virtual void write(std::string_view bytes) = 0;
    virtual void end(const wire::ArchiveEntry& entry) = 0;
  };

  explicit ArchiveReader(Sink& sink) : sink_(sink) {}

  // Throws Error for an archive that is damaged.
  void feed(std::string_view bytes);
  // All has come, and the checksum is right.
  bool is_done() const { return part_ == Part::done; }

 private:
  enum class Part { key, length, entry, contents, checksum, done };

  void expect(Part part, std::uint64_t size);
  void finish_part();
  void begin_entry(const std::string& encoded);

  Sink& sink_;
  Part part_ = Part::key;
  std::uint64_t missing_ = wire::ArchiveChecksum::kKeySize;  // of this part
  std::string gathered_;
  std::optional<wire::ArchiveChecksum> checksum_;
  wire::ArchiveEntry entry_;
  std::size_t entries_ = 0;
};

}  // namespace convene::ship
