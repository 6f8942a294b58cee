#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "client/fabric/ucx/context.h"
#include "client/fabric/wire/frame.h"

namespace convene::fabric {

// What a peer needs to use a region.
struct RegionCard {
  uint32_t id;
  convene_memory_t memory;
  uint64_t address, size;
  std::string key;

  Writer encode() const;
  static RegionCard decode(std::string_view bytes);
};

// Throws unless `size` bytes at `offset` lie inside the region.
void check_bounds(std::string_view name, uint64_t region_size, uint64_t offset, uint64_t size);

// The memory that this process offers. Thread-safe.
class Regions {
 public:
  explicit Regions(const UcxContext& context) : context_(context) {}

  // Allocates if `memory` has no data, and returns the region's.
  void* add(std::string_view name, const Buffer& memory);
  // Removal takes two steps, between which peers give their keys back.
  uint32_t hide(std::string_view name);
  void erase(uint32_t id);
  void clear();

  std::optional<RegionCard> find(std::string_view name) const;
  // A part of a region. It stays valid until the link that uses it has given its key back.
  Buffer part(uint32_t id, uint64_t offset, uint64_t size) const;
  // These apply the body of a kWrite or a kAtomic. The second returns the word's old value.
  void write(uint32_t id, Reader records) const;
  uint64_t update(uint32_t id, uint64_t offset, Reader request) const;

 private:
  struct Region {
    std::string name;
    RegionCard card;
    std::shared_ptr<ucp_mem> mapping;
  };

  const Region& region_numbered(uint32_t id) const;
  const Region& host_region(uint32_t id) const;
  static char* place(const Region& region, uint64_t offset, uint64_t size);

  const UcxContext& context_;
  mutable std::mutex mutex_;
  std::map<std::string, uint32_t, std::less<>> ids_;
  std::map<uint32_t, Region> regions_;
  uint32_t next_id_ = 1;
};

}  // namespace convene::fabric
