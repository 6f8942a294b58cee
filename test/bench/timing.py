"""Runs commands in turn and times them."""
import os
import select
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Container, Sequence
from pathlib import Path

Command = Sequence[object]
PATIENCE = 60


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def output_of(*command: object) -> str:
    return subprocess.run(words(command), check=True, text=True, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, timeout=PATIENCE).stdout


def time_once(command: Command) -> float:
    """Milliseconds from the spawn to the exit. The command must succeed."""
    argv = words(command)
    # Hydra dies of SIGPIPE if it passes on the end of its input after a short job has gone.
    reader, writer = os.pipe()
    actions = [(os.POSIX_SPAWN_DUP2, reader, 0),
               (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    began = time.perf_counter()
    pid = os.posix_spawnp(argv[0], argv, os.environ, file_actions=actions)
    ended = os.pidfd_open(pid)
    if not select.select([ended], [], [], PATIENCE)[0]:
        os.kill(pid, signal.SIGKILL)
    elapsed = time.perf_counter() - began
    status = os.waitpid(pid, 0)[1]
    for descriptor in (reader, writer, ended):
        os.close(descriptor)
    if status != 0:
        raise RuntimeError(f"{' '.join(argv)} ended with wait status {status}")
    return elapsed * 1000


def time_forgivingly(command: Command) -> float:
    """For the peers, which now and then crash or hang. That run is left out, in their favour."""
    try:
        return time_once(command)
    except RuntimeError as error:
        print(f"Trying again: {error}", file=sys.stderr)
        return time_once(command)


def medians(commands: dict[str, Command], rounds: int,
            peers: Container[str] = ()) -> dict[str, float]:
    """The commands take turns, after one round that warms the caches."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            times[name].append((time_forgivingly if name in peers else time_once)(command))
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def own_processes() -> list[Path]:
    """The /proc folders of convene's processes, on every host of the cluster."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "comm").read_text().startswith("convene"):
                found.append(folder)
        except OSError:
            continue
    return found


def at_rest(command: Command, ranks: int, seconds: float) -> tuple[float, float]:
    """Megabytes resident in convene's processes, and the CPUs that they keep busy, over some
    seconds that begin as many seconds after all the ranks have gone to sleep."""
    def cpu_seconds() -> float:
        return sum(int(stat.read_text().split()[0]) for folder in own_processes()
                   for stat in folder.glob("task/*/schedstat")) / 1e9

    argv = words([*command, "sh", "-c", "echo; exec sleep 600"])
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as job:
        try:
            if job.stdout is None or len(job.stdout.read(ranks)) != ranks:
                raise RuntimeError(f"{' '.join(argv)} did not start")
            time.sleep(seconds)
            before = cpu_seconds()
            time.sleep(seconds)
            busy = (cpu_seconds() - before) / seconds
            pages = sum(int((folder / "statm").read_text().split()[1])
                        for folder in own_processes())
        finally:
            job.terminate()
    return pages * os.sysconf("SC_PAGESIZE") / 1e6, busy
