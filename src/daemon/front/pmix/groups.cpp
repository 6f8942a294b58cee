#include "daemon/front/pmix/groups.h"

#include <fmt/core.h>

namespace convene::pmix {

Fences::Done Groups::on_constructed(std::string_view name, std::span<const pmix_proc_t> members,
                                    Completion done) {
  const std::hash<std::string> hash;
  std::size_t who = 0;  // a sum, since their order may differ
  for (const pmix_proc_t& proc : members) who += hash(fmt::format("{}.{}", proc.nspace, proc.rank));
  const std::size_t id = hash(fmt::format("{}.{}.{}", who, constructed_[who]++, name));

  return [id, done, procs = std::vector(members.begin(), members.end())](pmix_status_t status,
                                                                         const Bytes& endpoints) {
    auto* results = new InfoList;
    results->add(PMIX_GROUP_CONTEXT_ID, &id, PMIX_SIZE);
    const pmix_data_array_t membership{PMIX_PROC, procs.size(),
                                       const_cast<pmix_proc_t*>(procs.data())};
    results->add(PMIX_GROUP_MEMBERSHIP, &membership, PMIX_DATA_ARRAY);
    const pmix_byte_object_t bytes{const_cast<char*>(endpoints.data()), endpoints.size()};
    if (!endpoints.empty()) results->add(PMIX_GROUP_ENDPT_DATA, &bytes, PMIX_BYTE_OBJECT);
    const pmix_release_cbfunc_t release = [](void* list) { delete static_cast<InfoList*>(list); };
    const std::span<pmix_info_t> array = results->array();
    done.function(status, array.data(), array.size(), done.context, release, results);
  };
}

Fences::Done Groups::on_destructed(Completion done) {
  return [done](pmix_status_t status, const Bytes&) {
    done.function(status, nullptr, 0, done.context, nullptr, nullptr);
  };
}

}  // namespace convene::pmix
