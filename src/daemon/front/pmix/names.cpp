#include "daemon/front/pmix/names.h"

namespace convene::pmix {
namespace {

// Any value but a string is this mark, and then the value as libpmix packs it.
constexpr std::string_view kPacked("\0", 1);

std::optional<Bytes> pack(const pmix_value_t& value) {
  if (value.type == PMIX_STRING && value.data.string != nullptr) {
    return Bytes::copy_of(value.data.string);
  }
  pmix_data_buffer_t buffer{};
  const pmix_status_t status =
      PMIx_Data_pack(nullptr, &buffer, const_cast<pmix_value_t*>(&value), 1, PMIX_VALUE);
  std::string packed(kPacked);
  packed.append(buffer.base_ptr, buffer.bytes_used);
  free(buffer.base_ptr);
  return status == PMIX_SUCCESS ? std::optional(Bytes(packed)) : std::nullopt;
}

bool unpack(std::string_view stored, pmix_value_t& value) {
  const bool is_packed = stored.starts_with(kPacked);
  std::string bytes(stored.substr(is_packed ? kPacked.size() : 0));
  if (!is_packed) return PMIx_Value_load(&value, bytes.c_str(), PMIX_STRING) == PMIX_SUCCESS;
  pmix_data_buffer_t buffer{.base_ptr = bytes.data(),
                            .pack_ptr = bytes.data() + bytes.size(),
                            .unpack_ptr = bytes.data(),
                            .bytes_allocated = bytes.size(),
                            .bytes_used = bytes.size()};
  std::int32_t count = 1;
  return PMIx_Data_unpack(nullptr, &buffer, &value, &count, PMIX_VALUE) == PMIX_SUCCESS;
}

// One operation that takes several requests, and fails if any of them does.
struct Tally {
  std::size_t replies_due;
  std::function<void(pmix_status_t)> done;
  pmix_status_t status = PMIX_SUCCESS;

  void count(const wire::Reply& reply) {
    if (reply.failed()) status = to_pmix(reply.status);
    if (--replies_due == 0) done(status);
  }
};

void answer(const NameLookup& lookup, pmix_status_t status,
            const std::map<std::string, Bytes>& found) {
  std::vector<pmix_pdata_t> data;
  for (const auto& [name, stored] : found) {
    pmix_pdata_t entry{.proc = lookup.asker};  // the daemon does not say who published it
    name.copy(entry.key, PMIX_MAX_KEYLEN);
    if (unpack(stored.view(), entry.value)) data.push_back(entry);
  }
  if (data.size() < lookup.names.size() && !data.empty()) status = PMIX_ERR_PARTIAL_SUCCESS;
  lookup.done(status, data.data(), data.size(), lookup.context);
  for (pmix_pdata_t& entry : data) PMIx_Value_destruct(&entry.value);
}

}  // namespace

std::optional<std::vector<wire::Publish>> names_to_publish(std::span<const pmix_info_t> info) {
  const bool until_read =
      Directives(info.data(), info.size()).number(PMIX_PERSISTENCE) == PMIX_PERSIST_FIRST_READ;
  std::vector<wire::Publish> entries;
  for (const pmix_info_t& entry : info) {
    if (std::string_view(entry.key).starts_with("pmix.")) continue;
    const std::optional<Bytes> value = pack(entry.value);
    if (!value) return std::nullopt;
    entries.push_back({entry.key, *value, until_read});
  }
  return entries;
}

void Names::publish(Rank rank, const std::vector<wire::Publish>& entries, Completion done) {
  if (entries.empty()) return done(PMIX_ERR_BAD_PARAM);
  const auto tally = std::make_shared<Tally>(Tally{entries.size(), done});
  for (const wire::Publish& entry : entries) {
    const bool lasts = !entry.until_read;
    link_.request(rank, entry, [=, this, name = entry.name](const wire::Reply& reply, Fd) {
      if (!reply.failed() && lasts) publishers_[name] = rank;
      tally->count(reply);
    });
  }
}

void Names::look_up(const NameLookup& lookup) {
  if (lookup.names.empty()) return answer(lookup, PMIX_ERR_BAD_PARAM, {});
  const Rank rank = lookup.asker.rank;
  const auto found = std::make_shared<std::map<std::string, Bytes>>();
  const auto tally = std::make_shared<Tally>(
      Tally{lookup.names.size(), [=](pmix_status_t status) { answer(lookup, status, *found); }});
  for (const std::string& name : lookup.names) {
    link_.request(rank, wire::Lookup{name, lookup.timeout}, [=](const wire::Reply& reply, Fd) {
      if (!reply.failed()) found->emplace(name, reply.value);
      tally->count(reply);
    });
  }
}

void Names::unpublish(Rank rank, std::vector<std::string> names, Completion done) {
  if (names.empty()) {
    for (const auto& [name, publisher] : publishers_) {
      if (publisher == rank) names.push_back(name);
    }
  }
  if (names.empty()) return done(PMIX_SUCCESS);
  const auto tally = std::make_shared<Tally>(Tally{names.size(), done});
  for (const std::string& name : names) {
    publishers_.erase(name);
    link_.request(rank, wire::Unpublish{name},
                  [tally](const wire::Reply& reply, Fd) { tally->count(reply); });
  }
}

}  // namespace convene::pmix
