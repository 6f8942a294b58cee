#include "daemon/travel/cargo.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/os/capture.h"
#include "common/os/system.h"
#include "daemon/travel/stream.h"

namespace convene::travel {
namespace {

// No daemon that ssh has started needs these.
constexpr std::string_view kStayingPrograms[] = {"convene-recorder", "convene-relay",
                                                 "convene-rendezvous", "convene-resolve",
                                                 "convene-traffic"};
// glibc works only with its own loader. Our libstdc++ and libgcc_s would hide the other host's,
// which its drivers and plug-ins may need if they are newer.
constexpr std::string_view kStayingLibraries[] = {"libc",       "libm",     "libdl",     "librt",
                                                  "libpthread", "libutil",  "libresolv", "libanl",
                                                  "libgcc_s",   "libstdc++"};

bool does_library_stay(std::string_view name) {
  return name.starts_with("ld-") || name.starts_with("ld64.") ||
         std::ranges::count(kStayingLibraries, name.substr(0, name.find(".so"))) > 0;
}

// The part of an ELF file that the loader reads. It is `size` for any other file.
std::uint64_t loaded_size(int fd, std::uint64_t size) {
  ElfW(Ehdr) header{};
  if (pread(fd, &header, sizeof header, 0) != sizeof header ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(ElfW(Phdr))) {
    return size;
  }
  std::uint64_t end = 0;
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment{};
    const auto offset = static_cast<off_t>(header.e_phoff + i * sizeof segment);
    if (pread(fd, &segment, sizeof segment, offset) != sizeof segment) return size;
    end = std::max<std::uint64_t>(end, segment.p_offset + segment.p_filesz);
  }
  return std::min(end, size);
}

CargoFile open_cargo(std::string name, const std::string& path) {
  Fd contents(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat facts {};
  if (!contents || fstat(contents.get(), &facts) != 0) {
    fail_errno(fmt::format("cannot read {} on {}, to send a copy", printable(path), host_name()));
  }
  // A library stays whole, since it may be loaded into ranks and appear in their stacks.
  const bool is_library = name.find(".so") != std::string::npos;
  const std::uint64_t size =
      is_library ? facts.st_size : loaded_size(contents.get(), facts.st_size);
  return {std::move(name), std::move(contents), size};
}

// `prefix` is empty or ends with a slash.
void list_files(const std::string& top, const std::string& prefix,
                std::vector<std::string>& names) {
  for (const std::string& entry : list_directory(top + prefix)) {
    const std::string name = prefix + entry;
    struct stat facts {};
    if (stat((top + name).c_str(), &facts) != 0) continue;
    if (S_ISDIR(facts.st_mode)) list_files(top, name + '/', names);
    if (S_ISREG(facts.st_mode) && std::ranges::count(kStayingPrograms, name) == 0) {
      names.push_back(name);
    }
  }
}

// Paths by name, from ldd's lines "\tNAME => PATH (ADDRESS)". Without ldd there are none, and the
// other host must have the libraries itself.
std::map<std::string, std::string> libraries_of(const std::string& top,
                                                const std::vector<std::string>& names) {
  constexpr Millis kTimeForLdd = 30000;
  constexpr std::string_view kArrow = " => ";
  Capture ldd{{"ldd"}, current_environment()};
  std::erase_if(ldd.environment,
                [](const std::string& entry) { return variable_name(entry) == "LD_PRELOAD"; });
  for (const std::string& name : names) ldd.words.push_back(top + name);
  run_and_capture({&ldd, 1}, "", kTimeForLdd);
  std::map<std::string, std::string> paths;
  for (const std::string_view line : split(ldd.out, '\n')) {
    const std::size_t arrow = line.find(kArrow);
    const std::size_t address = line.rfind(" (0x");
    if (arrow == std::string_view::npos || address == std::string_view::npos) continue;
    const std::string_view name = trim(line.substr(0, arrow));
    if (name.find('/') != std::string_view::npos || does_library_stay(name)) continue;
    paths.emplace(name, line.substr(0, address).substr(arrow + kArrow.size()));
  }
  return paths;
}

}  // namespace

std::vector<CargoFile> open_daemon_files() {
  std::vector<std::string> loaded;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* paths) {
        static_cast<std::vector<std::string>*>(paths)->emplace_back(object->dlpi_name);
        return 0;
      },
      &loaded);
  std::vector<CargoFile> files;
  files.push_back(open_cargo("bin/convened", "/proc/self/exe"));
  for (const std::string& path : loaded) {
    if (!path.starts_with('/') || does_library_stay(base_name(path))) continue;
    files.push_back(open_cargo(fmt::format("lib/{}", base_name(path)), path));
  }
  return files;
}

std::vector<CargoFile> open_side_files(bool with_libraries) {
  const std::string top = path_of_program("");
  std::vector<std::string> names;
  list_files(top, "", names);
  std::vector<CargoFile> files;
  files.reserve(names.size());
  for (const std::string& name : names) files.push_back(open_cargo(name, top + name));
  if (!with_libraries) return files;
  for (const auto& [name, path] : libraries_of(top, names)) {
    files.push_back(open_cargo(fmt::format("{}/{}", kLibraryFolder, name), path));
  }
  return files;
}

}  // namespace convene::travel
