#include "common/wire/segment.h"

#include <algorithm>
#include <bit>

#include "common/base/bytes.h"
#include "common/base/error.h"
#include "common/base/hash.h"

namespace convene::wire {
namespace {

constexpr std::string_view kSegmentMagic = "CSG1";
constexpr std::size_t kSegmentHeader = 8;
constexpr std::size_t kRecordHeader = 20;

std::size_t padded(std::size_t size) {
  return (size + 7) & ~std::size_t{7};
}

std::size_t size_of(const Record& record) {
  return padded(kRecordHeader + record.key.size()) + padded(record.value.size());
}

std::size_t slot_offset(std::size_t slot) {
  return kSegmentHeader + 4 * slot;
}

std::uint32_t hash_of(Proc owner, std::string_view key) {
  char ids[8];
  store_little_endian(ids, owner.job);
  store_little_endian(ids + 4, owner.rank);
  return fnv_1a(key, fnv_1a({ids, sizeof ids}));
}

Record record_at(std::string_view bytes, std::size_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < kRecordHeader) fail("a record is cut short");
  const char* at = bytes.data() + offset;
  const auto word = [&](std::size_t index) {
    return load_little_endian<std::uint32_t>(at + index);
  };
  const std::size_t key_size = load_little_endian<std::uint16_t>(at + 16);
  const std::size_t value_at = padded(kRecordHeader + key_size);
  if (bytes.size() - offset < value_at + word(12)) fail("a record is cut short");
  return {.owner = {word(0), word(4)},
          .version = word(8),
          .scope = static_cast<Scope>(at[18]),
          .has_value = at[19] != 0,
          .key = {at + kRecordHeader, key_size},
          .value = {at + value_at, word(12)}};
}

struct Probe {
  std::size_t slot;
  std::optional<Record> record;
};

// The slot that holds the key, or the empty one where it belongs.
Probe probe(std::string_view bytes, std::uint32_t slots, Proc owner, std::string_view key) {
  std::uint32_t slot = hash_of(owner, key) & (slots - 1);
  for (std::uint32_t tries = 0; tries < slots; ++tries, slot = (slot + 1) & (slots - 1)) {
    const auto offset = load_little_endian<std::uint32_t>(&bytes[slot_offset(slot)]);
    if (offset == 0) break;
    const Record record = record_at(bytes, offset);
    if (record.owner == owner && record.key == key) return {slot, record};
  }
  return {slot, std::nullopt};
}

}  // namespace

void append_record(std::string& records, const Record& record) {
  const std::size_t start = records.size();
  records.append(size_of(record), '\0');
  char* at = &records[start];
  store_little_endian(at, record.owner.job);
  store_little_endian(at + 4, record.owner.rank);
  store_little_endian(at + 8, record.version);
  store_little_endian(at + 12, static_cast<std::uint32_t>(record.value.size()));
  store_little_endian(at + 16, static_cast<std::uint16_t>(record.key.size()));
  at[18] = static_cast<char>(record.scope);
  at[19] = record.has_value ? 1 : 0;
  std::copy(record.key.begin(), record.key.end(), at + kRecordHeader);
  std::copy(record.value.begin(), record.value.end(),
            at + padded(kRecordHeader + record.key.size()));
}

std::vector<Record> parse_records(std::string_view records) {
  std::vector<Record> parsed;
  for (std::size_t offset = 0; offset < records.size(); offset += size_of(parsed.back())) {
    parsed.push_back(record_at(records, offset));
  }
  return parsed;
}

std::string build_segment(std::string_view records) {
  const std::vector<Record> parsed = parse_records(records);
  const auto slots = static_cast<std::uint32_t>(std::bit_ceil(2 * parsed.size() + 2));
  std::string bytes(kSegmentMagic);
  bytes.reserve(slot_offset(slots) + records.size());
  bytes.resize(slot_offset(slots));
  store_little_endian(&bytes[4], slots);
  auto offset = static_cast<std::uint32_t>(bytes.size());
  bytes += records;
  for (const Record& record : parsed) {
    const std::size_t slot = probe(bytes, slots, record.owner, record.key).slot;
    store_little_endian(&bytes[slot_offset(slot)], offset);
    offset += size_of(record);
  }
  return bytes;
}

Segment::Segment(std::string_view bytes) : bytes_(bytes) {
  if (bytes.size() < kSegmentHeader || !bytes.starts_with(kSegmentMagic))
    fail("not a data segment");
  slots_ = load_little_endian<std::uint32_t>(&bytes[4]);
  if (!std::has_single_bit(slots_) || bytes.size() < slot_offset(slots_)) {
    fail("a data segment's table is damaged");
  }
}

std::optional<Record> Segment::find(Proc owner, std::string_view key) const {
  return probe(bytes_, slots_, owner, key).record;
}

std::vector<Record> Segment::records() const {
  return parse_records(bytes_.substr(slot_offset(slots_)));
}

}  // namespace convene::wire
