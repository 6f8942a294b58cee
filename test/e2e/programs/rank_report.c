// Saves what a rank was started with in the file REPORTS/PID, as fields that each end in a zero
// byte: host, CPUs, directory, arguments, an empty field, variables. No launcher's handling of
// output can then garble it.
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char** argv) {
  char text[4096];
  if (argc < 2) return 2;
  snprintf(text, sizeof text, "%s/%d", argv[1], getpid());
  FILE* report = fopen(text, "w");
  if (report == NULL || gethostname(text, sizeof text) != 0) return 1;
  fprintf(report, "%s%c", text, 0);
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0 || getcwd(text, sizeof text) == NULL) return 1;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) fprintf(report, "%d ", cpu);
  }
  fprintf(report, "%c%s%c", 0, text, 0);
  for (int i = 2; i < argc; ++i) fprintf(report, "%s%c", argv[i], 0);
  fputc(0, report);
  for (char** entry = environ; *entry != NULL; ++entry) fprintf(report, "%s%c", *entry, 0);
  return fclose(report) != 0;
}
