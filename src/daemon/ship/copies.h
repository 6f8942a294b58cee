// One run's copies on this host, in a new private folder: PLACE/convene-ship-HOST-ID-RANDOM.
//
// They are written to `partial` in there, which becomes `files` once the whole archive has been
// checked and the `ledger` written. So whoever cleans up may delete all of `partial`, where no rank
// has ever run, but of `files` only what the ledger lists. A lock shows that the folder is in use.
#pragma once

#include "common/os/fd.h"
#include "common/wire/job.h"
#include "daemon/ship/archive_reader.h"
#include "daemon/ship/ledger.h"

namespace convene::ship {

class Copies : private ArchiveReader::Sink {
 public:
  // All of these throw Error.
  explicit Copies(const wire::Shipment& shipment);
  Copies(const Copies&) = delete;
  // Leaves only what the ranks wrote.
  ~Copies() override;

  // The archive's next bytes.
  void feed(std::string_view bytes);
  std::uint64_t fed() const { return fed_; }
  bool are_ready() const { return fed_ == size_; }

  std::string folder() const { return path_ + "/files"; }
  Ledger::Results find_results() const;

 private:
  void begin(const wire::ArchiveEntry& entry) override;
  void write(std::string_view bytes) override;
  void end(const wire::ArchiveEntry& entry) override;
  Fd open_parent_of(const std::string& path) const;
  void publish();
  [[noreturn]] void fail_to_write() const;

  const std::uint64_t size_;
  std::uint64_t fed_ = 0;
  std::string path_;
  Fd top_;
  bool forbids_programs_ = false;
  ArchiveReader reader_{*this};
  Ledger ledger_;
  std::string writing_;  // the entry's path
  Fd parent_;
  Fd file_;
};

}  // namespace convene::ship
