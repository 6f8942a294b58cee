// Prints "ready", then the number of each signal that it gets, until the file argv[1] exists.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char** argv) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  dprintf(STDOUT_FILENO, "ready\n");
  const struct timespec pause = {0, 10000000};
  for (int finishing = 0;; finishing = argc > 1 && access(argv[1], F_OK) == 0) {
    const int number = sigtimedwait(&all, NULL, &pause);
    if (number > 0) dprintf(STDOUT_FILENO, "got %d.\n", number);
    if (number < 0 && finishing) return 0;
  }
}
