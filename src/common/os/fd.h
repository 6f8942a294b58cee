#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace convene {

// An owned descriptor. All that this project opens are close-on-exec.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void reset(int number = -1);

 private:
  int number_ = -1;
};

struct Pipe {
  Fd reader;
  Fd writer;
};

Pipe make_pipe();
std::pair<Fd, Fd> make_socket_pair();
// A file with no name, ready to be read from its start.
Fd memory_file_of(std::string_view content);
void set_nonblocking(int fd);
// Puts /dev/null on any of descriptors 0 to 2 that is closed, so that nothing else lands there.
void occupy_standard_descriptors();

// These wait as long as it takes, and leave errno set when they fail.
bool write_all(int fd, std::string_view bytes);
std::optional<std::string> read_all(int fd, std::size_t limit = SIZE_MAX);
std::optional<std::string> read_file(const std::string& path, std::size_t limit = SIZE_MAX);

// The names in a directory, without "." and ".."; none if it cannot be read.
std::vector<std::string> list_directory(const std::string& path);
// Makes a directory and its parents, unless they exist. Leaves errno set when it fails.
bool make_directories(const std::string& path, unsigned mode);
// Removes a directory and all in it, following no link.
void remove_tree(const std::string& path);

}  // namespace convene
