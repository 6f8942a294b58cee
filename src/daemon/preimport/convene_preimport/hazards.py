"""State that an import may leave, and that a fork would lose or have the ranks share."""
from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import select
import signal
import stat
import time
import warnings
from typing import Iterator

from .request import CONTROL, RANKS_DESCRIPTORS, Request, Unfit

PR_SET_CHILD_SUBREAPER = 36
GPU_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg")
STATELESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
THREADS_THAT_RETURN = ("jemalloc_bg_thd",)  # their library does without them after a fork


def fork() -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns of threads; see check_threads()
        return os.fork()


def wait_for(pid: int) -> None:
    with contextlib.suppress(ChildProcessError):  # the import ignores SIGCHLD
        os.waitpid(pid, 0)


def remove_openmp_file() -> None:
    """LLVM's and Intel's OpenMP remove it at an orderly exit, which this process never makes."""
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}")


def other_threads() -> list[str]:
    names = []
    for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/comm", "rb") as file:
            names.append(os.fsdecode(file.read().strip()))
    return [name for name in names if name not in THREADS_THAT_RETURN]


def check_threads() -> None:
    """A library that is ready for forks, as OpenBLAS is, ends its threads before each."""
    if not other_threads():
        return
    if (pid := fork()) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    wait_for(pid)
    for _ in range(20):  # a thread is listed for a moment after it has been joined
        if not other_threads():
            return
        time.sleep(0.01)
    raise Unfit("the import leaves a thread running, which a fork would lose")


@contextlib.contextmanager
def adopting_orphans() -> Iterator[None]:
    """Lets check_children() see a process that the import has put in the background."""
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    yield
    prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))


def check_children() -> None:
    with contextlib.suppress(ChildProcessError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        raise Unfit("the import leaves a child process, which the ranks would share")


def check_memory() -> None:
    with open("/proc/self/maps", "rb") as file:
        for line in file:
            _, mode, *_, name = os.fsdecode(line).split(maxsplit=5)
            if mode[1] == "w" and mode[3] == "s":
                raise Unfit(f"the import maps {name.strip()}, which the ranks would share")


def check() -> None:
    remove_openmp_file()
    if any(name.startswith(GPU_DEVICES) for name in open_files().values()):
        raise Unfit("the import starts CUDA or another GPU driver, which does not survive a fork")
    if any(signal.getitimer(timer)[0] for timer in (signal.ITIMER_REAL, signal.ITIMER_PROF)):
        raise Unfit("the import sets a timer, which a fork would lose")
    check_children()
    check_threads()
    check_memory()


def open_files() -> dict[int, str]:
    files = {}
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):  # that of the listing itself
            files[int(number)] = os.readlink(f"/proc/self/fd/{number}")
    return files


class Descriptors:
    """Those that are open after the import. Make this before it."""

    def __init__(self) -> None:
        self._before = open_files()
        self._streams: dict[int, int] = {}  # each is a copy of this standard stream
        self._files: list[int] = []

    def check(self) -> None:
        standard = [self._before[number] for number in range(3)]
        for number, name in open_files().items():
            if name in standard:
                self._streams[number] = standard.index(name)
            elif self._before.get(number) == name or name in STATELESS_DEVICES:
                continue
            elif (stat.S_ISREG(os.fstat(number).st_mode)
                  and fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY):
                self._files.append(number)
            else:
                raise Unfit(f"the import leaves {name} open, which the ranks would share")
        # The daemon has left one byte there.
        if self._streams.get(0) == 0 and not (select.select([0], [], [], 0)[0] and os.read(0, 1)):
            raise Unfit("the import reads standard input")

    def apply(self, request: Request) -> None:
        for number, stream in self._streams.items():
            os.dup2(request.streams[stream], number, os.get_inheritable(number))
        os.dup2(request.streams[RANKS_DESCRIPTORS.index(CONTROL)], CONTROL)
        for number in self._files:  # opened anew, so that each rank has its own position
            own = os.open(f"/proc/self/fd/{number}", os.O_RDONLY)
            os.lseek(own, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
            os.dup2(own, number, os.get_inheritable(number))
            os.close(own)
