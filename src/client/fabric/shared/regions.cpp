#include "client/fabric/shared/regions.h"

#include <atomic>

namespace convene::fabric {
namespace {

std::shared_ptr<ucp_mem> map_memory(ucp_context_h context, const Buffer& memory) {
  const ucp_mem_map_params_t params{
      .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                    UCP_MEM_MAP_PARAM_FIELD_FLAGS | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
      .address = memory.data,
      .length = memory.size,
      .flags = memory.data == nullptr ? unsigned{UCP_MEM_MAP_ALLOCATE} : 0,
      .memory_type = ucx_memory_type(memory.memory)};
  ucp_mem_h mapping = nullptr;
  check_ucx(ucp_mem_map(context, &params, &mapping),
            fmt::format("register {} bytes (RDMA needs room under `ulimit -l`)", memory.size));
  return {mapping, [context](ucp_mem_h mapped) { ucp_mem_unmap(context, mapped); }};
}

void* allocated_address(ucp_mem_h mapping) {
  ucp_mem_attr_t attributes{.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
  check_ucx(ucp_mem_query(mapping, &attributes), "find the allocated memory");
  return attributes.address;
}

std::string pack_key(ucp_context_h context, ucp_mem_h mapping) {
  void* packed = nullptr;
  size_t size = 0;
  check_ucx(ucp_rkey_pack(context, mapping, &packed, &size), "pack a region's key");
  std::string key(static_cast<char*>(packed), size);
  ucp_rkey_buffer_release(packed);
  return key;
}

}  // namespace

Writer RegionCard::encode() const {
  return Writer().u32(id).u32(memory).u64(address).u64(size).text(key);
}

RegionCard RegionCard::decode(std::string_view bytes) {
  Reader reader(bytes);
  return {.id = reader.u32(),
          .memory = reader.u32(),
          .address = reader.u64(),
          .size = reader.u64(),
          .key = std::string(reader.text())};
}

void check_bounds(std::string_view name, uint64_t region_size, uint64_t offset, uint64_t size) {
  if (offset <= region_size && size <= region_size - offset) return;
  throw Failure(CONVENE_ERR_BOUNDS, "{} bytes at offset {} lie outside region '{}' of {} bytes",
                size, offset, name, region_size);
}

void* Regions::add(std::string_view name, const Buffer& memory) {
  context_.check(memory.memory);
  if (memory.size == 0) throw Failure(CONVENE_ERR_INVALID, "region '{}' is empty", name);
  auto mapping = map_memory(context_.get(), memory);
  void* data = memory.data ? memory.data : allocated_address(mapping.get());
  if (!memory.data && memory.memory == CONVENE_MEMORY_HOST) std::memset(data, 0, memory.size);
  RegionCard card{0, memory.memory, reinterpret_cast<uintptr_t>(data), memory.size,
                  pack_key(context_.get(), mapping.get())};

  const std::lock_guard lock(mutex_);
  const uint32_t id = card.id = next_id_++;
  if (!ids_.emplace(name, id).second) {
    throw Failure(CONVENE_ERR_EXISTS, "region '{}' is already registered", name);
  }
  regions_.emplace(id, Region{std::string(name), std::move(card), std::move(mapping)});
  return data;
}

uint32_t Regions::hide(std::string_view name) {
  const std::lock_guard lock(mutex_);
  const auto found = ids_.find(name);
  if (found == ids_.end()) throw Failure(CONVENE_ERR_NOT_FOUND, "there is no region '{}'", name);
  return ids_.extract(found).mapped();
}

void Regions::erase(uint32_t id) {
  const std::lock_guard lock(mutex_);
  regions_.erase(id);
}

void Regions::clear() {
  const std::lock_guard lock(mutex_);
  ids_.clear();
  regions_.clear();
}

std::optional<RegionCard> Regions::find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto found = ids_.find(name);
  if (found == ids_.end()) return std::nullopt;
  return regions_.at(found->second).card;
}

Buffer Regions::part(uint32_t id, uint64_t offset, uint64_t size) const {
  const std::lock_guard lock(mutex_);
  const Region& region = region_numbered(id);
  return {place(region, offset, size), size, region.card.memory};
}

void Regions::write(uint32_t id, Reader records) const {
  const std::lock_guard lock(mutex_);
  const Region& region = host_region(id);
  while (!records.done()) {
    const uint64_t offset = records.u64();
    const std::string_view data = records.text();
    std::memcpy(place(region, offset, data.size()), data.data(), data.size());
  }
}

uint64_t Regions::update(uint32_t id, uint64_t offset, Reader request) const {
  const Atomic atomic{request.u32()};
  if (atomic > Atomic::kCompareSwap)
    throw Failure(CONVENE_ERR_PROTOCOL, "an unknown kind of atomic");
  const uint64_t operand = request.u64();
  uint64_t expected = request.u64();

  const std::lock_guard lock(mutex_);
  const Region& region = host_region(id);
  char* bytes = place(region, offset, sizeof(uint64_t));
  if (reinterpret_cast<uintptr_t>(bytes) % sizeof(uint64_t) != 0) {
    throw Failure(CONVENE_ERR_INVALID, "the word at offset {} of region '{}' is not aligned",
                  offset, region.name);
  }
  const std::atomic_ref word(*reinterpret_cast<uint64_t*>(bytes));
  if (atomic == Atomic::kFetchAdd) return word.fetch_add(operand);
  word.compare_exchange_strong(expected, operand);
  return expected;
}

const Regions::Region& Regions::region_numbered(uint32_t id) const {
  const auto found = regions_.find(id);
  if (found == regions_.end()) throw Failure(CONVENE_ERR_NOT_FOUND, "the region is not registered");
  return found->second;
}

const Regions::Region& Regions::host_region(uint32_t id) const {
  const Region& region = region_numbered(id);
  if (region.card.memory != CONVENE_MEMORY_HOST) {
    throw Failure(CONVENE_ERR_UNSUPPORTED, "region '{}' is not in host memory", region.name);
  }
  return region;
}

char* Regions::place(const Region& region, uint64_t offset, uint64_t size) {
  check_bounds(region.name, region.card.size, offset, size);
  return reinterpret_cast<char*>(region.card.address + offset);
}

}  // namespace convene::fabric
