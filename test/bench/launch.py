#!/usr/bin/python3
"""Times convene beside the fastest other launchers, on a private cluster, and prints the ratios.

A run takes under three minutes. With --runs 3, each ratio is its range over three runs.
The status is 1 if any run misses a target. Build with optimisation, and keep the machine quiet.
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
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from timing import Command, at_rest, medians, output_of, words

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("CONVENE_PEERS", Path.home() / ".cache/convene/peers"))
MPICH5 = PEERS / "mpich5"
HYDRAS = {"Hydra 4": "mpiexec.mpich", "Hydra 5": MPICH5 / "bin/mpiexec"}
ORTE = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
PRRTE = PEERS / "openmpi5/bin"


@dataclass(frozen=True)
class Line:
    title: str
    command: Command
    target: float  # the fastest peer's time over this command's


@dataclass(frozen=True)
class Race:
    """Commands that take turns. Each of convene's is a line of the table."""
    lines: list[Line]
    peers: dict[str, Command]
    rounds: int
    floor: Command | None = None


Times = dict[str, float]  # of one race in one run: by a line's title, a peer's name or "floor"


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
    hello = HERE.parent / "e2e/programs/mpi_hello.c"
    output_of("mpicc.openmpi", "-O2", hello, "-o", "hello_openmpi")
    output_of("gcc", "-O2", hello, "-o", "hello_mpich", f"-I{MPICH5}/include", f"-L{MPICH5}/lib",
              "-lmpi", f"-Wl,-rpath,{MPICH5}/lib", "-Wl,--allow-shlib-undefined")


def floor_of(size: int, host_count: int, program: Command) -> Command:
    """Only starts the processes and waits for them, with one login for each other host."""
    here = [Path("floor").resolve(), size // host_count, *program]
    if host_count == 1:
        return here
    remote = shlex.quote(shlex.join(words(["exec", *here])))
    logins = "".join(f"ssh node{index} {remote} & " for index in range(1, host_count))
    return ["sh", "-c", f"{logins}{shlex.join(words(here))} && wait"]


def against_hydra(run: Command, size: int, host_count: int, program: Command, rounds: int,
                  *lines: Line) -> Race:
    """Hydra runs `program`. Each line's command is a program for convene to run."""
    where = [] if host_count == 1 else ["-H", hosts(host_count)]
    there = [] if host_count == 1 else ["-hosts", hosts(host_count), "-ppn", size // host_count]
    floor = floor_of(size, host_count, program) if len(program) == 1 else None
    return Race([replace(line, command=[*run, "-n", size, *where, *line.command])
                 for line in lines],
                {name: [hydra, "-n", size, *there, *program] for name, hydra in HYDRAS.items()},
                rounds, floor)


def real_programs(run: Command) -> list[Race]:
    def open_mpi(size: int, target: float) -> Race:
        hello = ["-n", size, "./hello_openmpi"]
        return Race([Line(f"Open MPI 4 hello, {size} ranks", [*run, *hello], target)],
                    {"Open MPI 4": [*ORTE, *hello]}, 5)

    hello = ["-n", 32, "./hello_mpich"]
    # On the floor the ranks never meet: each is a job of its own.
    return [Race([Line("MPICH 5 hello, 32 ranks", [*run, *hello], 1.3)],
                 {"Hydra 5": [HYDRAS["Hydra 5"], *hello]}, 5, floor_of(32, 1, hello[2:])),
            open_mpi(32, 1.7), open_mpi(4, 1.5)]


def launches(run: Command) -> list[Race]:
    def bare(title: str, size: int, host_count: int, target: float, rounds: int) -> Race:
        true = [shutil.which("true")]
        return against_hydra(run, size, host_count, true, rounds, Line(title, true, target))

    def wire_up(job: str, host_count: int, pmi1_target: float, native_target: float) -> Race:
        pmi1, native = ["./wireup_pmi1", "all"], ["./wireup_native", "all"]
        return against_hydra(run, 256, host_count, pmi1, 3,
                             Line(f"{job}, `wireup_pmi1 all`", pmi1, pmi1_target),
                             Line(f"{job}, `wireup_native all`", native, native_target))

    pmix = ["-n", 256, "./wireup_pmix", "all"]
    return [
        bare("`-n 1 true`", 1, 1, 1.3, 101),
        bare("`-n 256 true`", 256, 1, 1.8, 11),
        bare("`-n 1000 true`", 1000, 1, 3.5, 3),
        wire_up("256 ranks", 1, 1.2, 6),
        Race([Line("256 ranks, `wireup_pmix all`", [*run, *pmix], 1.5)],
             {"Open MPI 4": [*ORTE, *pmix]}, 3),
        bare("64 hosts x 4, `true`", 256, 64, 1.25, 3),
        wire_up("64 hosts x 4", 64, 1.1, 3),
    ]


def bulk_output(run: Command) -> Race:
    def into_pipe(*launcher: object) -> Command:
        command = shlex.join(words([*launcher, 4, "./lines", 128_000_000]))
        return ["bash", "-o", "pipefail", "-c", f"{command} | cat"]

    return Race([Line("512 MB of lines into a pipe", into_pipe(*run, "-n"), 1.1)],
                {name: into_pipe(hydra, "-n") for name, hydra in HYDRAS.items()},
                5, into_pipe("./floor"))


def pool_jobs(run: Command) -> list[Race]:
    true = shutil.which("true")
    on_pool = [*run, "--pool", "bench", "-n", 1]
    return [
        Race([Line("One job on a pool", [*on_pool, true], 10)],
             {"`prun`": [PRRTE / "prun", "--allow-run-as-root", "-n", 1, true]},
             15, ["./floor", 1, true]),
        Race([Line("`--array 1-2000` on a pool", [*on_pool, "--array", "1-2000", true], 0.8)],
             {"The floor": ["./floor", 2000, true]}, 3),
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


def run_race(race: Race) -> Times:
    commands = {**{line.title: line.command for line in race.lines}, **race.peers,
                **({"floor": race.floor} if race.floor else {})}
    times = medians(commands, race.rounds, race.peers)
    print("; ".join(f"{name}: {millis:,.1f} ms" for name, millis in times.items()), file=sys.stderr)
    return times


def report_line(race: Race, line: Line, runs: list[Times]) -> bool:
    def typical(name: str) -> float:
        return median(times[name] for times in runs)

    def shown(name: str) -> str:
        return f"{typical(name):,.{1 if typical(name) < 100 else 0}f}"

    peer = min(race.peers, key=typical)
    ratios = [min(times[name] for name in race.peers) / times[line.title] for times in runs]
    ends = dict.fromkeys(f"{ratio:.2f}" for ratio in (min(ratios), max(ratios)))
    misses = sum(ratio < line.target for ratio in ratios)
    verdict = ("" if misses == 0 else ", missed" if misses == len(runs)
               else f", missed in {misses} of {len(runs)}")
    print(f"| {line.title} | {shown(line.title)} | {peer}: {shown(peer)} "
          f"| {shown('floor') if race.floor else ''} | {'-'.join(ends)} "
          f"| {line.target:g}{verdict} |")
    return misses == 0


def report_races(convene: Path, only: str, run_count: int) -> bool:
    def chosen(races: list[Race]) -> list[Race]:
        return [race for race in races if any(only in line.title for line in race.lines)]

    run = [convene, "run"]
    alone = chosen([*real_programs(run), *launches(run), bulk_output(run)])
    on_pool = chosen(pool_jobs(run))
    if not alone and not on_pool:
        sys.exit(f"no line's title holds {only!r}")
    runs = []
    for _ in range(run_count):
        runs.append([run_race(race) for race in alone])
        if on_pool:
            with standing_daemons(convene):
                runs[-1] += [run_race(race) for race in on_pool]
    print("| Work | convene, ms | Fastest peer, ms | Floor, ms | Ratio | Target |\n"
          "|---|--:|--:|--:|--:|--:|")
    met = [report_line(race, line, [times[index] for times in runs])
           for index, race in enumerate(alone + on_pool) for line in race.lines]
    return all(met)


def report_growth(run: Command) -> bool:
    """Ten times the work may take 12 times the time or memory, which leaves room for noise."""
    print("| Job | `true`, ms | Floor, ms | Resident, MB | Idle, % of a CPU for each host |\n"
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
                        help="run the lines whose title holds this; 'growth' is a table of its own")
    parser.add_argument("--runs", type=int, default=1, help="how many whole runs to make")
    arguments = parser.parse_args()
    prefix, only = arguments.prefix.resolve(), arguments.only
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if "TESTNET_HOSTS" not in os.environ:
        testnet = HERE.parents[1] / "contrib/testnet"
        size = 250 if only == "growth" else 64
        os.execv(testnet, words([testnet, size, sys.executable, "-B", __file__, *sys.argv[1:]]))

    convene = prefix / "bin/convene"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["XDG_STATE_HOME"] = scratch
        build_programs(prefix)
        is_met = (report_growth([convene, "run"]) if only == "growth"
                  else report_races(convene, only, arguments.runs))
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
