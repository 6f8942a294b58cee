#include <unistd.h>

#include <cstdlib>

#include "daemon/ship/copies.h"
#include "unit.h"

namespace convene::ship {
namespace {

using Entry = wire::ArchiveEntry;

// Each file holds as many x as its size says.
std::string archive_of(const std::vector<Entry>& entries) {
  const std::string key(wire::ArchiveChecksum::kKeySize, 'k');
  std::string body;
  for (const Entry& entry : entries) {
    const std::string encoded = wire::encode(entry);
    char length[4];
    store_little_endian(length, static_cast<std::uint32_t>(encoded.size()));
    body.append(length, sizeof length).append(encoded).append(entry.size, 'x');
  }
  body.append(4, '\0');
  wire::ArchiveChecksum checksum(key);
  checksum.add(body);
  return key + body + checksum.finish();
}

struct Place {
  Place() { ck_assert(mkdtemp(path.data()) != nullptr); }
  ~Place() { remove_tree(path); }
  void unpack(const std::string& archive) const { Copies({1, archive.size(), path}).feed(archive); }

  std::string path = "/tmp/ship-test-XXXXXX";
};

TEST(an_archive_may_come_a_byte_at_a_time) {
  const Place place;
  const std::string archive = archive_of({{"a", Entry::Type::folder, 0755},
                                          {"a/empty", Entry::Type::file, 0600},
                                          {"a/f", Entry::Type::file, 0600, 3}});
  Copies copies({1, archive.size(), place.path});
  for (const char& byte : archive) {
    ck_assert(!copies.are_ready());
    copies.feed({&byte, 1});
  }
  ASSERT_TEXT(read_file(copies.folder() + "/a/f").value_or("none"), "xxx");
  ASSERT_TEXT(read_file(copies.folder() + "/a/empty").value_or("none"), "");
}

TEST(a_changed_byte_is_noticed_and_nothing_stays) {
  const Place place;
  std::string archive = archive_of({{"f", Entry::Type::file, 0600, 100}});
  archive[archive.find("xxx")] = 'y';
  ASSERT_FAILS(place.unpack(archive), "checksum is wrong");
  ck_assert(list_directory(place.path).empty());
}

TEST(no_path_leads_out_of_the_folder) {
  const Place place;
  for (const std::string& path : {std::string("../../f"), place.path + "/f", std::string()})
    ASSERT_FAILS(place.unpack(archive_of({{path, Entry::Type::file, 0600}})), "cannot hold");
  const Entry to_folder{.path = "link", .type = Entry::Type::link, .target = place.path};
  ASSERT_FAILS(place.unpack(archive_of({to_folder, {"link/f"}})), "cannot write");
  const Entry to_file{.path = "link", .type = Entry::Type::link, .target = place.path + "/f"};
  ASSERT_FAILS(place.unpack(archive_of({to_file, {"link"}})), "cannot write");
  ck_assert(list_directory(place.path).empty());
}

}  // namespace
}  // namespace convene::ship
