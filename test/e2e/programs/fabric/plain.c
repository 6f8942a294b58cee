/* The C interface, from C. */
#include <convene/fabric.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition) \
  if (!(condition)) return printf("line %d: %s\n", __LINE__, convene_fabric_last_error()), 1

static int refuse(convene_call_t* call, void* reason) {
  return convene_call_fail(call, reason);
}

int main(void) {
  convene_t* job;
  convene_fabric_t* fabric;
  /* A program built when the struct was shorter: what follows its end is not read. */
  convene_fabric_options_t old = {.struct_size = offsetof(convene_fabric_options_t, name),
                                  .workers = 1000000};
  CHECK(convene_init(&job) == CONVENE_OK);
  CHECK(convene_fabric_open(job, &old, &fabric) == CONVENE_OK);

  convene_buffer_t region = {NULL, 8, CONVENE_MEMORY_HOST};
  convene_buffer_t text = {"written", 8, CONVENE_MEMORY_HOST};
  convene_handler_t handler = {.struct_size = sizeof handler, .run = refuse, .arg = "no thanks"};
  convene_op_t* op;
  CHECK(convene_fabric_register(fabric, "r", &region) == CONVENE_OK);
  CHECK(convene_fabric_put(fabric, 0, "r", 0, &text, 1, NULL) == CONVENE_OK);
  CHECK(strcmp(region.data, "written") == 0);
  CHECK(convene_fabric_handle(fabric, 1, &handler) == CONVENE_OK);
  CHECK(convene_fabric_call(fabric, 0, 1, NULL, 0, CONVENE_FOREVER, &op) == CONVENE_OK);
  CHECK(convene_fabric_put(fabric, 0, NULL, 0, &text, 1, NULL) == CONVENE_ERR_INVALID);
  CHECK(convene_fabric_put(NULL, 0, "r", 0, &text, 1, NULL) == CONVENE_ERR_INVALID);
  CHECK(convene_op_wait(op, CONVENE_FOREVER) == CONVENE_ERR_HANDLER);
  puts(convene_fabric_last_error());
  convene_op_free(op);

  /* An operation outlives its fabric. */
  CHECK(convene_fabric_put(fabric, 0, "never registered", 0, &text, 1, &op) == CONVENE_OK);
  CHECK(convene_fabric_close(fabric) == CONVENE_OK);
  puts(convene_fabric_strerror(convene_op_wait(op, CONVENE_FOREVER)));
  convene_op_free(op);
  return convene_finalize(job);
}
