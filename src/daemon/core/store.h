#pragma once

#include <deque>
#include <map>

#include "common/wire/rank_messages.h"
#include "common/wire/segment.h"

namespace convene::core {

// A refusal, unless the key is of a size that is allowed. Names have the same bounds.
wire::Reply check_key(std::string_view key, std::string_view noun = "key");

// One job's keys on one host: those that its ranks put here, and those that came from elsewhere.
class Store {
 public:
  struct Value {
    std::uint32_t version = 0;
    Scope scope = Scope::global;
    bool is_here = true;  // if not, only its version and scope are known
    Bytes bytes;
  };

  // A fence's members, as far as the store cares.
  struct Audience {
    bool whole_job = true;
    std::uint64_t subset = 0;  // a digest of the members
  };

  explicit Store(JobNumber job) : job_(job) {}

  // Stores all of the entries or none. `owner` is `payer` itself, or kJobWide.
  wire::Reply put(Rank owner, Rank payer, const std::vector<wire::Entry>& entries,
                  std::uint64_t quota);
  // The newest that is known here.
  std::optional<Value> find(Proc owner, std::string_view key) const;
  std::uint32_t version_of(Rank owner) const;
  const std::map<std::string, Value, std::less<>>& keys_of(Rank owner) const;
  // The rank that put one of those.
  Rank payer_of(Rank owner, const Value& value) const {
    return own_of(owner).by_version.at(value.version).payer;
  }

  // Appends what the audience has not been sent: values if `collect`, and in any case word of the
  // keys that were put again, whose old values others may hold.
  void export_for_fence(Rank owner, Audience audience, bool collect, std::string& records) const;
  void mark_exported(Rank owner, Audience audience, bool collect, std::uint32_t version);
  std::string export_since(Rank owner, std::uint32_t version) const;

  void add_segment(Bytes segment);
  void add_fetched(Proc owner, std::string_view records);
  void add_preput(const wire::Entry& entry);
  std::uint32_t fetched_version(Proc owner) const;

 private:
  using Keys = std::map<std::string, Value, std::less<>>;

  // The latest put of a key.
  struct Change {
    Keys::const_iterator item;
    Rank payer;
    bool replaces;  // an earlier value, which others may hold
  };
  // The versions up to which an audience has had values, and word of replaced keys.
  struct Marks {
    std::uint32_t collected = 0;
    std::uint32_t announced = 0;
  };
  // What one owner has put on this host.
  struct Own {
    Keys keys;
    std::map<std::uint32_t, Change> by_version;
    std::uint32_t version = 0;
    Marks whole_job;
    Marks last_subset;
    std::uint64_t last_subset_digest = 0;
  };
  // What has come from one owner elsewhere, by a fetch or in a segment that is no longer kept.
  struct Cached {
    Keys keys;
    std::uint32_t fetched_version = 0;
  };

  void store(Own& own, Rank payer, const wire::Entry& entry);
  void append(Rank owner, const Change& change, bool with_value, std::string& records) const;
  void cache(const wire::Record& record);
  const Own& own_of(Rank owner) const;

  JobNumber job_;
  std::map<Rank, Own> own_;
  std::map<Rank, std::uint64_t> bytes_used_;
  std::map<Proc, Cached> cached_;
  std::deque<Bytes> segments_;  // the latest few, oldest first
};

}  // namespace convene::core
