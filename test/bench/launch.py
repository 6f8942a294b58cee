#!/usr/bin/python3
"""Times convene beside the fastest other launchers, on a private cluster, and prints the ratios.

The status is 1 if a target is missed. Build convene with optimisation, and keep the machine quiet.
"""
import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from timing import Command, at_rest, medians, output_of, words

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("CONVENE_PEERS", Path.home() / ".cache/convene/peers"))
HYDRAS = {"Hydra 4": "mpiexec.mpich", "Hydra 5": PEERS / "mpich5/bin/mpiexec"}
ORTE = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
PRRTE = PEERS / "openmpi5/bin"


@dataclass(frozen=True)
class Race:
    title: str
    ours: Command
    peers: dict[str, Command]
    target: float  # the fastest peer's time over ours
    rounds: int
    floor: Command | None = None


def hosts(count: int) -> str:
    return ",".join(f"node{index}" for index in range(count))


def build_programs(prefix: Path) -> None:
    def flags(package: str) -> list[str]:
        return shlex.split(output_of("pkg-config", "--cflags", "--libs", package))

    os.environ["PKG_CONFIG_PATH"] = str(prefix / "lib/pkgconfig")
    libraries = {"wireup_pmix": flags("pmix"), "wireup_native": flags("convene")}
    for name in ("floor", "lines", "wireup_pmi1", *libraries):
        extra = libraries.get(name, [])
        output_of("gcc", "-O2", "-pthread", HERE / f"{name}.c", "-o", name, *extra)
    output_of("mpicc.openmpi", "-O2", HERE.parent / "e2e/programs/mpi_hello.c", "-o", "hello")


def floor_of(size: int, host_count: int, program: Command) -> Command:
    """Only starts the processes and waits for them, with one login for each other host."""
    here = [Path("floor").resolve(), size // host_count, *program]
    if host_count == 1:
        return here
    remote = shlex.quote(shlex.join(words(["exec", *here])))
    logins = "".join(f"ssh node{index} {remote} & " for index in range(1, host_count))
    return ["sh", "-c", f"{logins}{shlex.join(words(here))} && wait"]


def against_hydra(run: Command, title: str, size: int, program: Command, target: float,
                  rounds: int, host_count: int = 1, ours: Command | None = None) -> Race:
    where = [] if host_count == 1 else ["-H", hosts(host_count)]
    there = [] if host_count == 1 else ["-hosts", hosts(host_count), "-ppn", size // host_count]
    floor = floor_of(size, host_count, program) if len(program) == 1 else None
    return Race(title, [*run, "-n", size, *where, *(ours or program)],
                {name: [hydra, "-n", size, *there, *program] for name, hydra in HYDRAS.items()},
                target, rounds, floor)


def launches(run: Command) -> list[Race]:
    def into_pipe(command: Command) -> Command:
        return ["bash", "-o", "pipefail", "-c", shlex.join(words(command)) + " | cat"]

    true = [shutil.which("true")]
    pmi1, native = ["./wireup_pmi1", "all"], ["./wireup_native", "all"]
    pmix, hello = ["-n", 256, "./wireup_pmix", "all"], ["-n", 4, "./hello"]
    lines = ["./lines", 128_000_000]
    return [
        against_hydra(run, "-n 1 true", 1, true, 1.3, 200),
        against_hydra(run, "-n 256 true", 256, true, 1.8, 41),
        against_hydra(run, "-n 1000 true", 1000, true, 3.5, 11),
        against_hydra(run, "256 ranks, wireup_pmi1 all", 256, pmi1, 1.8, 9),
        against_hydra(run, "256 ranks, wireup_native all", 256, pmi1, 6, 9, ours=native),
        Race("256 ranks, wireup_pmix all", [*run, *pmix], {"Open MPI 4": [*ORTE, *pmix]}, 1.5, 5),
        Race("Open MPI 4 hello, 4 ranks", [*run, *hello], {"Open MPI 4": [*ORTE, *hello]}, 1.5, 25),
        against_hydra(run, "64 hosts x 4, true", 256, true, 1.25, 9, 64),
        against_hydra(run, "64 x 4, wireup_pmi1 all", 256, pmi1, 1.8, 9, 64),
        against_hydra(run, "64 x 4, wireup_native all", 256, pmi1, 3, 5, 64, native),
        Race("512 MB of lines into a pipe", into_pipe([*run, "-n", 4, *lines]),
             {name: into_pipe([hydra, "-n", 4, *lines]) for name, hydra in HYDRAS.items()},
             1, 7, into_pipe(["./floor", 4, *lines])),
    ]


def pool_jobs(run: Command) -> list[Race]:
    true = shutil.which("true")
    on_pool = [*run, "--pool", "bench", "-n", 1]
    return [
        Race("One job on a pool", [*on_pool, true],
             {"prun": [PRRTE / "prun", "--allow-run-as-root", "-n", 1, true]},
             10, 30, ["./floor", 1, true]),
        Race("--array 1-2000 on a pool", [*on_pool, "--array", "1-2000", true],
             {"the floor": ["./floor", 2000, true]}, 1 / 3, 5),
    ]


@contextmanager
def standing_daemons(convene: Path) -> Iterator[None]:
    output_of(convene, "up", "--name", "bench")
    with subprocess.Popen([PRRTE / "prte", "--allow-run-as-root"], stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE) as prte:
        try:
            if prte.stdout is None or b"ready" not in prte.stdout.readline():
                raise RuntimeError("prte did not start")
            yield
        finally:
            prte.terminate()
            output_of(convene, "down", "bench")


def report(race: Race) -> bool:
    times = medians({"convene": race.ours, **race.peers,
                     **({"floor": race.floor} if race.floor else {})}, race.rounds, race.peers)
    peer = min(race.peers, key=lambda name: times[name])
    ratio = times[peer] / times["convene"]
    floor = f"{times['floor']:,.1f}" if race.floor else ""
    print(f"| {race.title} | {times['convene']:,.1f} | {peer}: {times[peer]:,.1f} | {floor} "
          f"| {ratio:.2f} | {race.target:.3g}{'' if ratio >= race.target else ', missed'} |",
          flush=True)
    return ratio >= race.target


def report_growth(run: Command) -> bool:
    """Ten times the work may take 12 times the time or memory, which leaves room for noise."""
    print("\n| Job | `true`, ms | Floor, ms | Resident, MB | Idle, % of a CPU for each host |\n"
          "|---|--:|--:|--:|--:|")
    true = [shutil.which("true")]
    jobs = {(size, count): [*run, "-n", size, "-H", hosts(count)]
            for size, count in [(256, 1), (400, 1), (4000, 1), (100, 25), (1000, 250)]}
    # All take turns, so that a change in the machine's speed is not taken for growth.
    times = medians({f"{who} {job}": command for job, start in jobs.items() for who, command in
                     [("convene", [*start, *true]), ("floor", floor_of(*job, true))]}, 7)
    figures = []
    for job, start in jobs.items():
        size, count = job
        millis, floor = times[f"convene {job}"], times[f"floor {job}"]
        megabytes, cpus = at_rest(start, size, 5)
        figures.append((millis, floor, megabytes))
        print(f"| {size:,} ranks on {count} host{'s' * (count > 1)} | {millis:,.0f} "
              f"| {floor:,.0f} | {megabytes:.1f} | {100 * cpus / count:.2f} |", flush=True)
    print()
    is_met = figures[0][2] <= 12
    for what, (small, large) in [("ranks", figures[1:3]), ("hosts", figures[3:5])]:
        time, floor, memory = (after / before for before, after in zip(small, large))
        print(f"Ten times the {what} take {time:.1f} times the time (the floor: {floor:.1f}) "
              f"and {memory:.1f} times the memory.")
        is_met = is_met and max(time, memory) <= 12
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="where convene is installed")
    parser.add_argument("only", nargs="?", default="",
                        help="run the lines whose title holds this; 'growth' is the last table")
    arguments = parser.parse_args()
    prefix, only = arguments.prefix.resolve(), arguments.only
    if "TESTNET_HOSTS" not in os.environ:
        testnet = HERE.parents[1] / "contrib/testnet"
        size = 250 if only in "growth" else 64 if "64" in only else 1
        os.execv(testnet, words([testnet, size, sys.executable, "-B", __file__, prefix, only]))

    convene = prefix / "bin/convene"
    run = [convene, "run"]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["XDG_STATE_HOME"] = scratch
        build_programs(prefix)
        print("| Work | convene, ms | Fastest peer, ms | Floor, ms | Ratio | Target |\n"
              "|---|--:|--:|--:|--:|--:|")
        met = [report(race) for race in launches(run) if only in race.title]
        if races := [race for race in pool_jobs(run) if only in race.title]:
            with standing_daemons(convene):
                met += [report(race) for race in races]
        if only in "growth":
            met.append(report_growth(run))
    return 0 if met and all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
