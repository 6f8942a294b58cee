// Prints a line with stdio's own buffering, then waits until the file argv[1] exists.
#include <stdio.h>
#include <unistd.h>

int main(int argc, char** argv) {
  printf("a line, to %s\n", isatty(STDOUT_FILENO) ? "a terminal" : "something else");
  while (argc > 1 && access(argv[1], F_OK) != 0) usleep(10000);
  return 0;
}
