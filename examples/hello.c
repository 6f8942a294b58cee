/* Each rank publishes a greeting and reads its neighbour's.
 *
 *   cc hello.c -o hello $(pkg-config --cflags --libs convene)
 *   convene run -n 4 ./hello
 */
#include <convene/convene.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int status) {
  if (status == CONVENE_OK) return;
  fprintf(stderr, "hello: %s\n", convene_last_error());
  exit(1);
}

int main(void) {
  convene_t* client;
  check(convene_init(&client));
  const uint32_t rank = convene_rank(client);
  const uint32_t size = convene_size(client);

  const char* host;
  char greeting[300];
  check(convene_attribute(client, rank, "host", &host));
  snprintf(greeting, sizeof greeting, "hello from rank %u on %s", rank, host);
  check(convene_put(client, CONVENE_GLOBAL, "greeting", greeting, strlen(greeting)));
  check(convene_fence(client, NULL, 0, CONVENE_COLLECT));

  const void* heard;
  size_t length;
  check(convene_get(client, (rank + 1) % size, "greeting", &heard, &length));
  printf("rank %u of %u heard: %.*s\n", rank, size, (int)length, (const char*)heard);

  check(convene_finalize(client));
  return 0;
}
