// The archive of --ship, in pieces whose size the first byte gives.
#include <cstdlib>

#include "daemon/ship/archive_reader.h"
#include "fuzz.h"

namespace {

class Checker : public convene::ship::ArchiveReader::Sink {
  void begin(const convene::wire::ArchiveEntry& entry) override {
    const std::string path = '/' + entry.path + '/';
    if (path.find("/../") != std::string::npos || path.find("//") != std::string::npos) abort();
    written_ = 0;
  }
  void write(std::string_view bytes) override { written_ += bytes.size(); }
  void end(const convene::wire::ArchiveEntry& entry) override {
    if (written_ != entry.size) abort();
  }

  std::uint64_t written_ = 0;
};

}  // namespace

void fuzz(std::string_view input) try {
  if (input.empty()) return;
  const std::size_t step = static_cast<unsigned char>(input[0]) + 1;
  Checker checker;
  convene::ship::ArchiveReader reader(checker);
  for (std::size_t at = 1; at < input.size(); at += step) reader.feed(input.substr(at, step));
} catch (const convene::Error&) {
  return;  // it was refused
}
