// Hosts and their slots, from a list or a file. See docs/reference/hosts.md for what is accepted.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace convene {

struct ListedHost {
  std::string name;
  std::string user;
  std::optional<std::uint32_t> slots;
  std::optional<std::uint32_t> max_slots;
};

// Keeps hosts in the order of their first mention. The slots of further mentions add up.
class HostList {
 public:
  void add(ListedHost host);
  // "a,b:2,me@c,node[01-04]". What `settings` has applies to each of its hosts.
  void add_list(std::string_view list, const ListedHost& settings = {});
  void add_file(const std::string& path, bool may_be_empty = false);
  // The contents of a hostfile. Errors name `path`.
  void add_file_text(std::string_view text, std::string_view path, bool may_be_empty = false);

  // By the rule of base/host_match.h.
  const ListedHost* find(std::string_view name) const;
  bool empty() const { return hosts_.empty(); }
  // Where repeating a name is how slots are counted, a name that stands once has one slot.
  std::vector<ListedHost> hosts() const;
  // A host for each run of mentions, with that run's slots: "a,a,b,a" gives a:2, b:1 and a:1.
  std::vector<ListedHost> turns() const;

 private:
  struct Turn {
    std::size_t position;
    std::uint32_t slots;
  };

  struct Cell {
    static constexpr std::uint32_t kEmpty = UINT32_MAX;
    std::uint32_t hash = 0;
    std::uint32_t position = kEmpty;
  };

  // The index of the cell that has the name, or else of the one that it would take.
  std::size_t cell_of(const std::string& key) const;
  void grow_cells();
  void add_item(std::string_view item, ListedHost host);

  std::vector<ListedHost> hosts_;
  std::vector<Turn> turns_;
  // An open hash table of the names in lower case. std::unordered_map would take seconds over a
  // list that is as long as the limit allows.
  std::vector<Cell> cells_;
  // By short name. Only find() needs it, and brings it up to date.
  mutable std::unordered_multimap<std::string, std::size_t> with_domain_;
  mutable std::size_t hosts_in_with_domain_ = 0;
  std::size_t mentions_ = 0;
  bool counts_by_repeating_ = false;
};

// `word` is what the error quotes.
std::uint32_t parse_slot_count(std::string_view count, std::string_view word);

}  // namespace convene
