/* The C interface, from C. */
#include <convene/fabric.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition) \
  if (!(condition)) return printf("line %d: %s\n", __LINE__, convene_fabric_last_error()), 1
#define FAILS(call, words) \
  CHECK((call) == CONVENE_ERR_INVALID && strstr(convene_fabric_last_error(), words) != NULL)

static int refuse(convene_call_t* call, void* reason) {
  return convene_call_fail(call, reason);
}

/* Structs as a program has them that was built with a later header. */
static int check_longer_structs(convene_fabric_t* fabric) {
  struct {
    convene_handler_t known;
    uint64_t added;
  } handler = {{.struct_size = sizeof handler, .run = refuse}, 1};
  struct {
    convene_fabric_counters_t known;
    uint64_t added;
  } counters = {{.struct_size = sizeof counters}, 1};
  FAILS(convene_fabric_handle(fabric, 2, &handler.known), "newer libconvene-fabric");
  handler.added = 0;
  handler.known.flags = 2;
  FAILS(convene_fabric_handle(fabric, 2, &handler.known), "flags 0x2 include an unknown one");
  handler.known.flags = 0;
  CHECK(convene_fabric_handle(fabric, 2, &handler.known) == CONVENE_OK);
  CHECK(convene_fabric_counters(fabric, &counters.known) == CONVENE_OK);
  CHECK(counters.known.operations > 0 && counters.added == 0);
  return 0;
}

static int check_shorter_path(convene_fabric_t* fabric) {
  convene_path_t path = {.device = "untouched"};
  FAILS(convene_fabric_path(fabric, 0, &path), "struct_size");
  path.struct_size = offsetof(convene_path_t, device);
  CHECK(convene_fabric_path(fabric, 0, &path) == CONVENE_OK);
  CHECK(path.transport[0] != '\0' && strcmp(path.device, "untouched") == 0);
  return 0;
}

static int check_bad_arguments(convene_fabric_t* fabric) {
  convene_buffer_t piece = {"text", 4, 7};
  convene_op_t* op = (convene_op_t*)&piece;
  FAILS(convene_fabric_put(fabric, 0, "r", 0, &piece, 1, &op), "7 is not a memory type");
  CHECK(op == NULL);
  FAILS(convene_fabric_put(fabric, 0, NULL, 0, NULL, 0, NULL), "a region needs a name");
  FAILS(convene_fabric_put(NULL, 0, "r", 0, NULL, 0, NULL), "'fabric' is NULL");
  FAILS(convene_fabric_handle(fabric, 3, NULL), "'handler' is NULL");
  FAILS(convene_fabric_connect(fabric, "127.0.0.1:1", 0, NULL), "'peer' is NULL");
  FAILS(convene_fabric_find(fabric, "nobody", CONVENE_FOREVER, NULL), "'peer' is NULL");
  FAILS(convene_call_reply(NULL, NULL, 0, NULL, NULL), "'call' is NULL");
  CHECK(convene_call_fail(NULL, "why") == CONVENE_ERR_HANDLER);
  CHECK(convene_call_request(NULL).size == 0 && convene_call_piece(NULL, 0).size == 0);
  CHECK(convene_call_piece_count(NULL) == 0 && convene_call_session(NULL) == NULL);
  CHECK(convene_call_rank(NULL) == CONVENE_NO_RANK);
  return 0;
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
  if (check_longer_structs(fabric) || check_shorter_path(fabric) || check_bad_arguments(fabric)) {
    return 1;
  }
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
