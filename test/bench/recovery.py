#!/usr/bin/env python3
"""How soon a job goes on after one of its hosts has crashed.

contrib/testnet 3 contrib/with-sshd test/bench/recovery.py PREFIX [spare] [torch] [weights]

spare    from the crash to the next attempt's ranks running on a spare
torch    from the crash to a PyTorch job's next step, against torchrun
weights  a PyTorch job that loses a host five times ends as an undisturbed one does
"""
import contextlib
import os
import re
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from timing import words

PEERS = Path(os.environ.get("CONVENE_PEERS", Path.home() / ".cache/convene/peers"))
PYTHON = PEERS / "torch/bin/python"
TRAIN = Path(__file__).resolve().parents[1] / "e2e/programs/train.py"
PATIENCE = 300
ENDLESS = 10**6

Job = subprocess.Popen[bytes]


def holder_of(host: str) -> str:
    return Path(f"/mnt/{host}.pid").read_text().strip()


def crash(host: str) -> float:
    """Kills the launchers and ranks on a host of this cluster, all at once. Gives the time."""
    space = os.readlink(f"/proc/{holder_of(host)}/ns/uts")
    pids = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            name = (folder / "comm").read_text()
            if (os.readlink(folder / "ns/uts") == space and folder.name != holder_of(host)
                    and not name.startswith("sshd")):
                pids.append(int(folder.name))
    began = time.perf_counter()
    for number in signal.SIGSTOP, signal.SIGKILL:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
    return began


@contextlib.contextmanager
def running(*command: object) -> Iterator[Job]:
    with subprocess.Popen(words(command), bufsize=0, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as job:
        try:
            yield job
        finally:
            job.terminate()


def await_line(job: Job, pattern: str) -> str:
    assert job.stdout is not None
    deadline = time.monotonic() + PATIENCE
    seen = []
    while select.select([job.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
        seen.append(job.stdout.readline().decode(errors="replace"))
        if re.search(pattern, seen[-1]):
            return seen[-1]
        if not seen[-1]:
            break
    raise RuntimeError(f"no line has {pattern!r}:\n{''.join(seen[-30:])}")


def time_spare(run: list[object]) -> float:
    with running(*run, "sh", "-c", "echo attempt $CONVENE_ATTEMPT; exec sleep 600") as job:
        for _ in range(2):
            await_line(job, "^attempt 0")
        time.sleep(1)  # so that the spare is ready
        began = crash("node1")
        for _ in range(2):
            await_line(job, "^attempt 1")
        return time.perf_counter() - began


def time_training(run: list[object]) -> float:
    with running(*run, PYTHON, TRAIN, ENDLESS, 0.1) as job:
        await_line(job, "^step 3")
        began = crash("node1")
        await_line(job, "starting the job again")
        await_line(job, "^step")
        return time.perf_counter() - began


def time_torchrun() -> float:
    """The job starts on three hosts and goes on with two, which is how torchrun is elastic."""
    def agent(host: str) -> contextlib.AbstractContextManager[Job]:
        return running("nsenter", "-t", holder_of(host), "-n", "-u", "-i", "-m",
                       f"--wdns={os.getcwd()}", "env", "GLOO_SOCKET_IFNAME=eth0", PYTHON, "-m",
                       "torch.distributed.run", "--nnodes=2:3", "--max-restarts=3", "--rdzv-id=1",
                       "--rdzv-backend=c10d", "--rdzv-endpoint=node0:29400", TRAIN, ENDLESS, 0.1)

    with agent("node0") as first, agent("node1"), agent("node2"):
        await_line(first, "^step 3")
        began = crash("node1")
        await_line(first, "RuntimeError|Sending process")
        await_line(first, "^step")
        return time.perf_counter() - began


def final_weights(run: list[object], crashes: int) -> str:
    with running(*run, PYTHON, TRAIN, 40, 0.1 if crashes else 0) as job:
        hosts = ["node1", "node2"]
        for count in range(crashes):
            await_line(job, "^step")
            await_line(job, "^step")
            crash(hosts[0])
            line = await_line(job, "starting the job again")
            print(line, end="")
            if f"restart {count + 1} " not in line or f"{hosts[0]} was lost" not in line:
                raise RuntimeError("that restart was not for the host that crashed")
            if "takes over" in line:
                hosts.reverse()
        weights = await_line(job, "^weights")
        if job.wait(PATIENCE) != 0:
            raise RuntimeError("the job failed")
        return weights


@contextlib.contextmanager
def new_directory() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        yield


def main(prefix: str, *parts: str) -> int:
    run: list[object] = [Path(prefix).resolve() / "bin/convene", "run", "-H", "node[0-2]", "-N", 2,
                         "--max-restarts", 5]
    parts = parts or ("spare", "torch", "weights")
    misses = 0
    if "spare" in parts:
        seconds = statistics.median(time_spare(run) for _ in range(3))
        print(f"from a crash to ranks on a spare: {seconds:.3f} s (target: under 1)")
        misses += seconds >= 1
    if "torch" in parts:
        with new_directory():
            ours = time_training(run)
        print(f"from a crash to training again: {ours:.1f} s", flush=True)
        with new_directory():
            theirs = time_torchrun()
        print(f"under torchrun: {theirs:.1f} s, or {theirs / ours:.1f} times as long (target: 10)")
        misses += theirs < 10 * ours
    if "weights" in parts:
        found = set()
        for crashes in 0, 5:
            with new_directory():
                found.add(final_weights(run, crashes))
        print("after five crashes the weights", "are the same" if len(found) == 1 else "differ")
        misses += len(found) != 1
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
