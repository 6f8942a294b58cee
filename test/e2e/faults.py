"""What the tests of faults, trust and load share."""
import contextlib
import ctypes
import os
import re
import shutil
import time
from pathlib import Path

import pytest

import harness
from harness import HOST_LIST, Background

FRONTS = ["native", "pmi1", "pmix"]
SIX_RANKS = ("-H", HOST_LIST, "--ppn", 2)  # ranks 0-1 on node0, 2-3 on node1, 4-5 on node2
CHAIN = ("--fanout", 1)  # node0 - node1 - node2
DEAD_AFTER = 2  # short, but far more than a loaded machine keeps a daemon waiting
WAIT = "join,fence,say:ready,await:go,fence,say:done,finalize"
OWN_PROGRAMS = ("convene", "convene-warden", "convened")

needs_root = pytest.mark.skipif(
    Path("/proc/self/uid_map").read_text().split()[2] == "1",
    reason="a second user and cgroups need real root")


def scripted(front):
    """programs/scripted.c, built for a front end."""
    flags = {"native": lambda: harness.pkg_config("convene") + harness.SANITIZE,
             "pmi1": list, "pmix": lambda: harness.pkg_config("pmix")}[front]()
    return harness.build("scripted.c", f"-D{front.upper()}", *flags)


def start_waiting(front, *options, script=WAIT):
    """Six ranks that have joined, and wait for the file `go`."""
    job = Background("run", *SIX_RANKS, *options, scripted(front), script)
    job.await_output("ready", 6)
    return job


@contextlib.contextmanager
def pool_on(hosts):
    """Gives the options that run a job in the pool."""
    harness.succeeds(harness.convene("up", "-H", hosts))
    try:
        yield "--pool", "default"
    finally:
        harness.convene("down")


@contextlib.contextmanager
def cut_off(host):
    harness.succeeds(harness.execute("testnet-link", host, "down"))
    try:
        yield
    finally:
        harness.succeeds(harness.execute("testnet-link", host, "up"))
        # Or the next test's connections would fail on what this one learnt.
        harness.execute("ip", "neighbour", "flush", "all")


def finishes(job, ranks=6):
    Path("go").touch()
    assert (job.wait(), job.stderr) == (0, "")
    assert job.stdout.count("done") == ranks and "fence:" not in job.stdout


def assert_first_message(stderr, pattern):
    messages = re.findall(r"^convene: (.*)", stderr, re.MULTILINE)
    assert messages and re.search(pattern, messages[0]), stderr


def signal_all(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


@contextlib.contextmanager
def held_still(pid):
    """Stops a process's main thread as a debugger does, so that SIGCONT does not wake it."""
    seize, interrupt, detach = 0x4206, 0x4207, 17

    def ptrace(request):
        assert ctypes.CDLL(None).ptrace(request, pid, None, None) == 0

    ptrace(seize)
    ptrace(interrupt)
    os.waitpid(pid, 0)
    try:
        yield
    finally:
        ptrace(detach)


def is_pending(pid, number):
    mask = re.search(r"ShdPnd:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return bool(int(mask, 16) >> (number - 1) & 1)


def await_precautions():
    """Lets each daemon's loop turn once its job is past the first 20 ms."""
    time.sleep(0.05)
    harness.succeeds(harness.convene("peers"))


def environment_of(pid):
    entries = Path(f"/proc/{pid}/environ").read_text(errors="replace").split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry)


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def public_copy(path):
    """A copy of a program or library, where any user can run it."""
    path = Path(path)
    is_installed = path.is_relative_to(harness.PREFIX)
    copy = Path("/mnt/public") / path.relative_to(
        harness.PREFIX if is_installed else path.parents[1])
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
        harness.execute("chmod", "-R", "a+rX", "/mnt/public")
    return copy
