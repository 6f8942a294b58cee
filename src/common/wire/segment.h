// The data that a fence collects, as ranks map it: a hash table of offsets, then the records.
// docs/internals/wire.md gives the layout.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"

namespace convene::wire {

struct Record {
  Proc owner;
  std::uint32_t version = 0;  // grows with each put by the owner
  Scope scope = Scope::global;
  // Without a value, a record says only that this version exists: ask the daemon for it.
  bool has_value = true;
  std::string_view key;
  std::string_view value;  // 8-byte aligned within its segment
};

// A run of records. Runs can be concatenated.
void append_record(std::string& records, const Record& record);
std::vector<Record> parse_records(std::string_view records);

// Of two records with the same owner and key, the later one is found.
std::string build_segment(std::string_view records);

// Throws Error where the bytes are not a segment.
class Segment {
 public:
  explicit Segment(std::string_view bytes);
  std::optional<Record> find(Proc owner, std::string_view key) const;
  std::vector<Record> records() const;

 private:
  std::string_view bytes_;
  std::uint32_t slots_;
};

}  // namespace convene::wire
