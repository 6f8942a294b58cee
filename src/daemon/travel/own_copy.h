// What differs for a daemon that is itself a copy, in a temporary folder. On an installed daemon,
// all but unpack_own_copy() leave things as they are.
#pragma once

#include <string>
#include <vector>

namespace convene::travel {

// Reads the side programs from standard input, and puts them where path_of_program() looks.
// `installed` is the path of convened on the launcher's host. Throws Error.
void unpack_own_copy(std::string installed);
void remove_own_copy();

// Where to look for convened on other hosts. It is never the copy's path, which other users can see
// here and could then make on the next host.
std::string installed_daemon();

// Throws Error if the folder is no longer the one that was unpacked, since whoever made it again
// chose what it holds.
void require_own_copy_intact();
// Checks that, and lets a side program find the libraries that came with it.
void prepare_side_program(const std::string& program, std::vector<std::string>& environment);

}  // namespace convene::travel
