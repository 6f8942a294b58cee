// restricted old-kernel|old-docker COMMAND...: runs a command without the system calls that
// Docker's default seccomp profile refuses, and without all that are newer than Linux 4.18.
//
// An old kernel answers the new calls with ENOSYS. A profile that is older than the kernel answers
// with EPERM. Docker also refuses setns, but the test cluster's stand-in for ssh needs that.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL_IF(test, value, error) \
  BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | (error))
#define REFUSE(call) FAIL_IF(BPF_JEQ, SYS_##call, EPERM)

int main(int argc, char** argv) {
  enum { kFirstCallOfLinux5 = 424, kClone3 = 435, kFaccessat2 = 439 };
  if (argc < 3) return 2;
  struct sock_filter rules[] = {
      LOAD(nr),
      // glibc does without these two only after ENOSYS, so Docker has learnt to say that.
      FAIL_IF(BPF_JEQ, kClone3, ENOSYS),
      FAIL_IF(BPF_JEQ, kFaccessat2, ENOSYS),
      FAIL_IF(BPF_JGE, kFirstCallOfLinux5, strcmp(argv[1], "old-kernel") == 0 ? ENOSYS : EPERM),
      REFUSE(unshare),
      REFUSE(mount),
      REFUSE(umount2),
      REFUSE(pivot_root),
      REFUSE(keyctl),
      REFUSE(bpf),
      REFUSE(perf_event_open),
      REFUSE(userfaultfd),
      REFUSE(kcmp),
      REFUSE(mbind),
      REFUSE(get_mempolicy),
      REFUSE(set_mempolicy),
      REFUSE(move_pages),
      REFUSE(migrate_pages),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
      LOAD(args[0]),
      FAIL_IF(BPF_JSET, CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET, EPERM),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) {
    execvp(argv[2], argv + 2);
  }
  perror("restricted");
  return 2;
}
