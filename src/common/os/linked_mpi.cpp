#include "common/os/linked_mpi.h"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "common/os/fd.h"

namespace convene {
namespace {

struct KnownLibrary {
  std::string_view prefix;
  std::string_view family;
  bool speaks_pmix;
};

// The first match counts. A Fortran or C++ program may name only its language's library.
constexpr KnownLibrary kLibraries[] = {
    {"libmpi.so.40", "Open MPI", true},
    {"libmpi.so.20", "Open MPI", true},
    {"libmpi_mpifh.so", "Open MPI", true},
    {"libmpi_usempi", "Open MPI", true},
    {"libmpi_cxx.so", "Open MPI", true},
    {"libmpi_ibm", "Spectrum MPI", true},
    {"libmpi_cray", "Cray MPICH", false},
    {"libmpi_gnu", "Cray MPICH", false},
    {"libmpi_intel", "Cray MPICH", false},
    {"libmpich", "MPICH", false},
    {"libmpi.so.12", "MPICH or Intel MPI", false},
    {"libmpi.so", "MPICH or MVAPICH", false},
    {"libmpifort.so", "MPICH or one of its kin", false},
    {"libmpicxx.so", "MPICH or one of its kin", false},
    {"libmpi_abi.so", "an MPI with the standard ABI", false},
};

constexpr std::size_t kMostTableEntries = 4096;
constexpr std::size_t kLongestName = 64;

using ProgramHeader = ElfW(Phdr);

// As many of the entries as the file holds.
template <class Entry>
std::vector<Entry> read_table(const Fd& file, std::uint64_t offset, std::size_t count) {
  std::vector<Entry> entries(std::min(count, kMostTableEntries));
  const ssize_t got =
      pread(file.get(), entries.data(), entries.size() * sizeof(Entry), static_cast<off_t>(offset));
  entries.resize(got < 0 ? 0 : got / sizeof(Entry));
  return entries;
}

std::vector<ProgramHeader> program_headers(const Fd& file) {
  const auto header = read_table<ElfW(Ehdr)>(file, 0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_phentsize != sizeof(ProgramHeader)) {
    return {};
  }
  return read_table<ProgramHeader>(file, header[0].e_phoff, header[0].e_phnum);
}

std::optional<std::uint64_t> file_offset(const std::vector<ProgramHeader>& headers,
                                         std::uint64_t address) {
  for (const ProgramHeader& header : headers) {
    if (header.p_type == PT_LOAD && address - header.p_vaddr < header.p_filesz) {
      return address - header.p_vaddr + header.p_offset;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> needed_libraries(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // it may be a FIFO
  const auto headers = program_headers(file);
  const auto dynamic =
      std::find_if(headers.begin(), headers.end(),
                   [](const ProgramHeader& header) { return header.p_type == PT_DYNAMIC; });
  if (dynamic == headers.end()) return {};

  std::optional<std::uint64_t> strings;
  std::vector<std::uint64_t> needed;
  for (const auto& entry :
       read_table<ElfW(Dyn)>(file, dynamic->p_offset, dynamic->p_filesz / sizeof(ElfW(Dyn)))) {
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag == DT_NEEDED) needed.push_back(entry.d_un.d_val);
    if (entry.d_tag == DT_STRTAB) strings = file_offset(headers, entry.d_un.d_ptr);
  }
  if (!strings) return {};

  std::vector<std::string> names;
  for (const std::uint64_t offset : needed) {
    const auto name = read_table<char>(file, *strings + offset, kLongestName);
    names.emplace_back(name.begin(), std::find(name.begin(), name.end(), '\0'));
  }
  return names;
}

std::optional<LinkedMpi> mpi_of_library(std::string_view name) {
  for (const KnownLibrary& known : kLibraries) {
    if (name.starts_with(known.prefix)) {
      return LinkedMpi{std::string(name), known.family, known.speaks_pmix};
    }
  }
  return std::nullopt;
}

}  // namespace convene
