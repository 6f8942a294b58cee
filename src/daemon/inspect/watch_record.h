// Reads what the library of --watch records. The rank may have written anything there.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/wire/mpi_calls.h"

struct WatchFile;

namespace convene::inspect {

class WatchRecord {
 public:
  // Gives nothing if the rank has not begun to initialise MPI.
  static std::optional<WatchRecord> open(const std::string& path);
  explicit WatchRecord(std::shared_ptr<const WatchFile> file) : file_(std::move(file)) {}

  struct Reading {
    std::uint64_t calls;  // entries and exits, but not polls that found nothing
    bool is_inside;
  };
  // Over all threads. It makes no system call.
  Reading read() const;

  // The call that each thread is in now.
  std::vector<wire::MpiCall> waits(Rank rank) const;

 private:
  std::shared_ptr<const WatchFile> file_;
};

}  // namespace convene::inspect
