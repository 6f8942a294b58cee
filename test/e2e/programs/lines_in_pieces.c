// lines_in_pieces COUNT LENGTH PIECE: writes COUNT lines of LENGTH copies of this rank's letter, at
// most PIECE bytes at a time, to standard output and standard error in turn.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const long length = atol(argv[2]) + 1;
  const long piece = atol(argv[3]);
  char* line = memset(malloc(length), 'a' + atoi(getenv("CONVENE_RANK")), length);
  line[length - 1] = '\n';
  for (long left = atol(argv[1]); left > 0; --left) {
    for (long done = 0, written = 0; done < length; done += written) {
      written = write(1 + left % 2, line + done, length - done < piece ? length - done : piece);
      if (written < 0) return 1;
    }
  }
  return 0;
}
