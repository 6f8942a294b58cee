// peer_cpus [ATTRIBUTE]: prints the rank, then every rank's "cpus" or ATTRIBUTE.
#include <convene/convene.h>
#include <stdio.h>

int main(int argc, char** argv) {
  convene_t* client;
  if (convene_init(&client) != CONVENE_OK) return 1;
  printf("%u", convene_rank(client));
  for (uint32_t rank = 0; rank < convene_size(client); ++rank) {
    const char* value;
    if (convene_attribute(client, rank, argc > 1 ? argv[1] : "cpus", &value) != CONVENE_OK)
      return 1;
    printf(" %s", value);
  }
  printf("\n");
  return convene_finalize(client) != CONVENE_OK;
}
