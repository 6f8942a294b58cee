"""Makes a forked process what daemon/exec/process.cpp makes a new one."""
from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import sys

from . import hazards
from .request import Request

PR_SET_PDEATHSIG = 1
PR_SET_PTRACER = 0x59616D61
MPOL_BIND = 2
SET_MEMPOLICY = {"x86_64": 238, "aarch64": 237, "riscv64": 237, "ppc64le": 261, "s390x": 270}
libc = ctypes.CDLL(None)
Word = ctypes.c_ulong


def discard_output() -> None:
    """Nobody reads the warm process's pipes after the import, but fork hooks may still print."""
    with open(os.devnull, "wb") as nothing:
        for stream in 1, 2:
            os.dup2(nothing.fileno(), stream)


def fork_and_leave() -> None:
    try:
        if hazards.fork() == 0:
            return
    except OSError:
        pass  # the daemon gets no reply, and starts the rank itself
    os._exit(0)


def fork_for_daemon() -> bool:
    """True in the new process. Its parent has exited by then, so the daemon has adopted it."""
    adopted, not_yet = os.pipe()
    try:
        if middle := hazards.fork():
            hazards.wait_for(middle)
        else:
            fork_and_leave()
    finally:
        os.close(not_yet)
        os.read(adopted, 1)  # returns when the warm process has closed its end too
        os.close(adopted)
    return middle == 0


def bind_memory(nodes: list[int]) -> None:
    """Containers often forbid this call, and the memory of a bound process is local by default."""
    bits = 8 * ctypes.sizeof(Word)
    mask = (Word * (max(nodes) // bits + 1))()
    for node in nodes:
        mask[node // bits] |= 1 << node % bits
    call = SET_MEMPOLICY[os.uname().machine]
    libc.syscall(Word(call), Word(MPOL_BIND), mask, Word(len(mask) * bits + 1))


def take_place(request: Request, setup: Request, daemon: int) -> None:
    """The directory, the umask and the other limits are the run's, and so are right already."""
    os.setpgid(0, 0)
    libc.prctl(PR_SET_PDEATHSIG, Word(signal.SIGKILL))
    libc.prctl(PR_SET_PTRACER, Word(daemon))
    if os.getppid() != daemon:
        raise ChildProcessError("the daemon has not adopted it")
    if request.numbers("cpu") != setup.numbers("cpu"):
        os.sched_setaffinity(0, request.numbers("cpu"))
    if request.numbers("numa_node") != setup.numbers("numa_node"):
        bind_memory(request.numbers("numa_node"))
    limit, mark = request.numbers("job_mark")
    if resource.getrlimit(limit)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(limit, (mark, resource.RLIM_INFINITY))


def torch_threads() -> int:
    return int(sys.modules["torch"].get_num_threads()) if "torch._C" in sys.modules else 0


def restore_torch_threads(count: int) -> None:
    """LLVM's and Intel's OpenMP forget at a fork what they were told."""
    if torch_threads() != count:
        sys.modules["torch"].set_num_threads(count)


def report_and_await_daemon(request: Request) -> None:
    """A daemon that has stopped waiting starts the rank anew, and there must never be two."""
    request.reply(f"pid {os.getpid()}")
    if not os.read(request.channel, 1):
        os._exit(1)


def repeat_output(request: Request) -> None:
    """Each rank prints what the import printed, as it would have by itself."""
    for stream, key in (1, "output"), (2, "errors"):
        rest = bytes.fromhex(request.texts(key)[0])
        with contextlib.suppress(OSError):  # the program meets the same error when it prints
            while rest:
                rest = rest[os.write(request.streams[stream], rest):]
