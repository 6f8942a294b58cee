#include "daemon/front/pmix/info.h"

#include "common/base/error.h"

namespace convene::pmix {

InfoList::~InfoList() {
  PMIx_Info_list_release(list_);
  if (array_.array != nullptr) PMIx_Data_array_destruct(&array_);
}

InfoList& InfoList::add(const char* key, const void* value, pmix_data_type_t type) {
  check(PMIx_Info_list_add(list_, key, value, type), fmt::format("store {}", key));
  return *this;
}

InfoList& InfoList::add(const char* key, InfoList& nested) {
  nested.array();
  return add(key, &nested.array_, PMIX_DATA_ARRAY);
}

InfoList& InfoList::add_flag(const char* key) {
  const bool on = true;
  return add(key, &on, PMIX_BOOL);
}

std::span<pmix_info_t> InfoList::array() {
  if (array_.array == nullptr) check(PMIx_Info_list_convert(list_, &array_), "make an array");
  return {static_cast<pmix_info_t*>(array_.array), array_.size};
}

const pmix_value_t* Directives::find(std::string_view key) const {
  for (const pmix_info_t& info : info_) {
    if (key == info.key) return &info.value;
  }
  return nullptr;
}

bool Directives::flag(std::string_view key) const {
  const pmix_value_t* value = find(key);
  // A key without a value counts as true.
  return value != nullptr &&
         (value->type == PMIX_UNDEF || (value->type == PMIX_BOOL && value->data.flag));
}

std::optional<std::int64_t> Directives::number(std::string_view key) const {
  const pmix_value_t* value = find(key);
  switch (value == nullptr ? PMIX_UNDEF : value->type) {
    case PMIX_INT:
    case PMIX_INT32:
    case PMIX_STATUS:
      return value->data.int32;
    case PMIX_UINT:
    case PMIX_UINT32:
      return value->data.uint32;
    case PMIX_UINT8:
    case PMIX_PERSIST:
      return value->data.uint8;
    default:
      return std::nullopt;
  }
}

std::string Directives::text(std::string_view key) const {
  const pmix_value_t* value = find(key);
  const bool is_text = value != nullptr && value->type == PMIX_STRING && value->data.string;
  return is_text ? value->data.string : "";
}

Bytes Directives::bytes(std::string_view key) const {
  const pmix_value_t* value = find(key);
  if (value == nullptr || value->type != PMIX_BYTE_OBJECT) return {};
  return Bytes::copy_of({value->data.bo.bytes, value->data.bo.size});
}

Millis Directives::timeout() const {
  const std::int64_t seconds = number(PMIX_TIMEOUT).value_or(0);
  return seconds > 0 ? seconds * 1000 : kForever;
}

void DataCompletion::operator()(pmix_status_t status, Bytes data) const {
  if (data.empty()) return function(status, nullptr, 0, context, nullptr, nullptr);
  auto* kept = new Bytes(std::move(data));
  const pmix_release_cbfunc_t release = [](void* bytes) { delete static_cast<Bytes*>(bytes); };
  function(status, kept->data(), kept->size(), context, release, kept);
}

std::vector<std::string> words_of(char** argv) {
  std::vector<std::string> words;
  for (; argv != nullptr && *argv != nullptr; ++argv) words.emplace_back(*argv);
  return words;
}

pmix_proc_t make_proc(const std::string& name_space, Rank rank) {
  pmix_proc_t proc{};
  name_space.copy(proc.nspace, PMIX_MAX_NSLEN);
  proc.rank = rank;
  return proc;
}

pmix_status_t to_pmix(Status status) {
  switch (status) {
    case Status::ok:
      return PMIX_SUCCESS;
    case Status::invalid:
      return PMIX_ERR_BAD_PARAM;
    case Status::not_found:
    case Status::scope:
      return PMIX_ERR_NOT_FOUND;
    case Status::timeout:
      return PMIX_ERR_TIMEOUT;
    case Status::rank_gone:
    case Status::job_ending:
    case Status::unreachable:
      return PMIX_ERR_UNREACH;
    case Status::limit:
      return PMIX_ERR_OUT_OF_RESOURCE;
    case Status::exists:
      return PMIX_ERR_DUPLICATE_KEY;
    case Status::spawn_failed:
      return PMIX_ERR_JOB_FAILED_TO_LAUNCH;
    case Status::denied:
      return PMIX_ERR_NO_PERMISSIONS;
    default:
      return PMIX_ERROR;
  }
}

void check(pmix_status_t status, std::string_view what) {
  if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED) {
    fail("libpmix cannot {}: {}", what, PMIx_Error_string(status));
  }
}

}  // namespace convene::pmix
