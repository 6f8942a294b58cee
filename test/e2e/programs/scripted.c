// scripted SCRIPT [RANK=SCRIPT]...: a rank that does as it is told, through the front end that it
// was built for (-DNATIVE, -DPMI1 or -DPMIX). A script is steps with commas between them:
//   join  fence  finalize  abort:CODE  get:RANK  dead    calls; the last two are native only
//   say:TEXT  await:FILE  spin:FILE  exit:CODE  raise:SIGNAL  hang
// A fence or get that fails prints so, and the script goes on.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#if defined(NATIVE)
#include <convene/convene.h>

static convene_t* client;

static int join(void) {
  return convene_init(&client);
}
static int fence(void) {
  return convene_fence(client, NULL, 0, CONVENE_COLLECT);
}
static int finalize(void) {
  return convene_finalize(client);
}
static void abort_job(int code) {
  convene_abort(client, code, "as told");
}

static void get(int rank) {
  const void* value;
  size_t size;
  printf("get: %d\n", convene_get(client, rank, "never put", &value, &size));
}

static void list_dead(void) {
  uint32_t ranks[16];
  size_t count = 0;
  convene_dead_ranks(client, ranks, 16, &count);
  printf("dead:");
  for (size_t i = 0; i < count; i++) printf(" %u", ranks[i]);
  printf(".\n");
}

#elif defined(PMI1)

static int ask(const char* request) {
  char reply[256] = "";
  const int fd = atoi(getenv("PMI_FD"));
  dprintf(fd, "%s\n", request);
  for (size_t size = 0; strchr(reply, '\n') == NULL; size++) {
    if (size == sizeof reply - 1 || read(fd, reply + size, 1) != 1) return -1;
  }
  return strstr(reply, "rc=0") != NULL ? 0 : -1;
}

static int join(void) {
  return ask("cmd=init pmi_version=1 pmi_subversion=1");
}
static int fence(void) {
  return ask("cmd=barrier_in");
}
static int finalize(void) {
  return ask("cmd=finalize");
}
static void abort_job(int code) {
  dprintf(atoi(getenv("PMI_FD")), "cmd=abort exitcode=%d\n", code);
}

#elif defined(PMIX)
#include <pmix.h>

static int join(void) {
  pmix_proc_t self;
  return PMIx_Init(&self, NULL, 0);
}
static int fence(void) {
  return PMIx_Fence(NULL, 0, NULL, 0);
}
static int finalize(void) {
  return PMIx_Finalize(NULL, 0);
}
static void abort_job(int code) {
  PMIx_Abort(code, "as told", NULL, 0);
}
#endif

static void fail(const char* step) {
  fprintf(stderr, "scripted: cannot %s\n", step);
  exit(99);
}

static void perform(const char* step, const char* argument) {
  if (strcmp(step, "join") == 0) {
    if (join() != 0) fail(step);
  } else if (strcmp(step, "fence") == 0) {
    const int status = fence();
    if (status != 0) printf("fence: %d\n", status);
  } else if (strcmp(step, "finalize") == 0) {
    if (finalize() != 0) fail(step);
  } else if (strcmp(step, "abort") == 0) {
    abort_job(atoi(argument));
    _exit(1);
#ifdef NATIVE
  } else if (strcmp(step, "get") == 0) {
    get(atoi(argument));
  } else if (strcmp(step, "dead") == 0) {
    list_dead();
#endif
  } else if (strcmp(step, "say") == 0) {
    puts(argument);
  } else if (strcmp(step, "await") == 0) {
    while (access(argument, F_OK) != 0) usleep(10000);
  } else if (strcmp(step, "spin") == 0) {
    while (access(argument, F_OK) != 0) continue;
  } else if (strcmp(step, "exit") == 0) {
    _exit(atoi(argument));
  } else if (strcmp(step, "raise") == 0) {
    raise(atoi(argument));
  } else if (strcmp(step, "hang") == 0) {
    for (;;) pause();
  } else {
    fail(step);
  }
}

int main(int argc, char** argv) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  signal(SIGSEGV, SIG_DFL);  // a sanitizer would make an exit status of it
  setvbuf(stdout, NULL, _IOLBF, 0);
  char* script = argv[1];
  for (int i = 2; i < argc; i++) {
    if (strcmp(strsep(&argv[i], "="), getenv("CONVENE_RANK")) == 0) script = argv[i];
  }
  while (script != NULL) {
    char* argument = strsep(&script, ",");
    const char* step = strsep(&argument, ":");
    perform(step, argument);
  }
  return 0;
}
