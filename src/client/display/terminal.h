// What a standard descriptor allows, if it is a terminal.
#pragma once

namespace convene {

// Whether it understands the codes that colour text and erase a line.
bool is_capable_terminal(int fd);
// Whether it belongs to another of the shell's jobs just now.
bool is_in_background_of(int fd);

}  // namespace convene
