// slow_lines: prints lines through stdio, and pauses for 2.5 s just after libc has flushed a full
// buffer, which ends in the middle of one.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
  for (int line = 0; line < 200; ++line) {
    printf("rank %s line %03d: the quick brown fox jumps over the lazy dog\n",
           getenv("CONVENE_RANK"), line);
    if (line == 100) usleep(2500 * 1000);
  }
  return 0;
}
