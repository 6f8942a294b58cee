#include "daemon/front/pmix/imports.h"

#include <dlfcn.h>
#include <link.h>

#include <map>

namespace convene::pmix {

std::set<std::string_view> imports_of_library_at(const void* address) {
  Dl_info unused;
  void* found = nullptr;
  if (dladdr1(address, &unused, &found, RTLD_DL_LINKMAP) == 0) return {};
  const link_map& library = *static_cast<const link_map*>(found);
  std::map<ElfW(Sxword), ElfW(Addr)> tags;
  for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    tags[entry->d_tag] = entry->d_un.d_ptr;
  }
  // On most processors, but not all, the dynamic linker has made these addresses absolute.
  const auto table = [&](int tag) {
    const ElfW(Addr) start = tags[tag] + (tags[tag] < library.l_addr ? library.l_addr : 0);
    return reinterpret_cast<const char*>(start);  // NOLINT(performance-no-int-to-ptr)
  };
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(table(DT_SYMTAB));
  const bool has_addends = tags.contains(DT_RELA);
  const std::size_t stride = has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
  const std::pair<int, int> calls(DT_JMPREL, DT_PLTRELSZ);
  const auto others = has_addends ? std::pair(DT_RELA, DT_RELASZ) : std::pair(DT_REL, DT_RELSZ);
  const char* texts = table(DT_STRTAB);

  std::set<std::string_view> names;
  for (const auto& [start, size] : {calls, others}) {
    for (const char *at = table(start), *end = at + tags[size]; at < end; at += stride) {
      const auto info = reinterpret_cast<const ElfW(Rel)*>(at)->r_info;
      const std::size_t index = info >> (sizeof info == 8 ? 32 : 8);
      if (index != 0 && symbols[index].st_shndx == SHN_UNDEF) {
        names.emplace(texts + symbols[index].st_name);
      }
    }
  }
  return names;
}

}  // namespace convene::pmix
