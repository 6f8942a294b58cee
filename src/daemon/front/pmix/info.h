// libpmix's key-value arrays, statuses and names, in this project's terms.
#pragma once

#include <pmix.h>
#include <pmix_server.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/ids.h"

namespace convene::pmix {

// An array under construction. It owns copies of the values.
class InfoList {
 public:
  InfoList() : list_(PMIx_Info_list_start()) {}
  InfoList(const InfoList&) = delete;
  InfoList& operator=(const InfoList&) = delete;
  ~InfoList();

  InfoList& add(const char* key, const void* value, pmix_data_type_t type);
  InfoList& add(const char* key, const std::string& value) {
    return add(key, value.c_str(), PMIX_STRING);
  }
  InfoList& add(const char* key, std::uint16_t value) { return add(key, &value, PMIX_UINT16); }
  InfoList& add(const char* key, std::uint32_t value) { return add(key, &value, PMIX_UINT32); }
  InfoList& add(const char* key, InfoList& nested);
  InfoList& add_rank(const char* key, Rank rank) { return add(key, &rank, PMIX_PROC_RANK); }
  InfoList& add_flag(const char* key);

  // Nothing can be added afterwards.
  std::span<pmix_info_t> array();

 private:
  void* list_;
  pmix_data_array_t array_{};
};

// An array that libpmix lends to a callback.
class Directives {
 public:
  Directives(const pmix_info_t* info, std::size_t count) : info_(info, count) {}

  std::span<const pmix_info_t> all() const { return info_; }
  const pmix_value_t* find(std::string_view key) const;
  bool flag(std::string_view key) const;
  std::optional<std::int64_t> number(std::string_view key) const;
  std::string text(std::string_view key) const;
  Bytes bytes(std::string_view key) const;
  // PMIX_TIMEOUT, or kForever.
  Millis timeout() const;

 private:
  std::span<const pmix_info_t> info_;
};

// The rest of a libpmix operation.
struct Completion {
  pmix_op_cbfunc_t function;
  void* context;
  void operator()(pmix_status_t status) const {
    if (function != nullptr) function(status, context);
  }
};

// The same, for a fence or a remote get. `data` is kept until libpmix lets go of it.
struct DataCompletion {
  pmix_modex_cbfunc_t function;
  void* context;
  void operator()(pmix_status_t status, Bytes data = {}) const;
};

// The words of an argv, which may be null.
std::vector<std::string> words_of(char** argv);
pmix_proc_t make_proc(const std::string& name_space, Rank rank);
pmix_status_t to_pmix(Status status);
// Throws "libpmix cannot WHAT: ...".
void check(pmix_status_t status, std::string_view what);

}  // namespace convene::pmix
