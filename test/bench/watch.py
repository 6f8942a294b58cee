#!/usr/bin/python3
"""Measures what --watch adds to an 8-byte ping-pong through shared memory, MPI's fastest path.

Each run alternates between watched and unwatched calls. The figures are the medians of the runs.
The status is 1 if --watch adds 2% or more.
"""
import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

from timing import output_of

HERE = Path(__file__).resolve().parent
GOAL = 1.02


def measure(options: argparse.Namespace, library: str, directory: Path) -> bool:
    program = directory / library
    output_of(f"mpicc.{library}", "-O2", "-fPIE", "-pie", HERE / "ping_pong.c", "-o", program)
    runs = [[float(word) for word in output_of(
        options.prefix / "bin/convene", "run", "-n", 2, "--bind-to", "hwthread", "--watch", program,
        options.turns).split()] for _ in range(options.rounds)]
    plain, watched = (statistics.median(times) for times in zip(*runs))
    ratios = [run[1] / run[0] for run in runs]
    ratio = statistics.median(ratios)
    print(f"| {library} | {plain:.1f} ns | {watched:.1f} ns | {ratio:.3f} "
          f"({min(ratios):.3f} to {max(ratios):.3f}) | under {GOAL} |", flush=True)
    return ratio < GOAL


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=lambda path: Path(path).resolve(),
                        help="an installation of convene")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--turns", type=int, default=500, help="of 1,000 round trips, in each run")
    options = parser.parse_args()
    if "TESTNET_HOSTS" not in os.environ:
        testnet = HERE.parents[1] / "contrib/testnet"
        os.execv(testnet, [str(testnet), "1", sys.executable, *sys.argv])

    print("| One way | Plain | Watched | Ratio (range) | Goal |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        met = [measure(options, library, Path(directory)) for library in ("openmpi", "mpich")]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
