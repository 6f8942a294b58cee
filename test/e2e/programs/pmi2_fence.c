/* One fence through Slurm's PMI-2 library. */
#include <slurm/pmi2.h>

int main(void) {
  int spawned, size, rank, appnum;
  return PMI2_Init(&spawned, &size, &rank, &appnum) || PMI2_KVS_Put("key", "value") ||
         PMI2_KVS_Fence() || PMI2_Finalize();
}
