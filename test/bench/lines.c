// lines BYTES: print that many bytes, in lines of 100, through stdio as a program would.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
  if (argc != 2) return fputs("usage: lines BYTES\n", stderr), 2;
  char line[100];
  memset(line, 'x', sizeof line);
  line[sizeof line - 1] = '\n';
  for (long left = strtol(argv[1], NULL, 10); left > 0; left -= sizeof line) {
    if (fwrite(line, sizeof line, 1, stdout) != 1) return 1;
  }
  return 0;
}
