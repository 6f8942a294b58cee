#!/usr/bin/python3
"""Measures libconvene-fabric and `convene fabric bench` beside ucx_perftest, on a private cluster.

The two take turns, and each figure is the median of its rounds. The status is 1 if a ratio
misses its goal.
"""
import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PERFTEST_PORT = 13337
PATIENCE = 120


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    operation: str
    size: int
    count: int
    perftest: str
    scale: float  # from operations per second, or microseconds, to the unit
    meets: Callable[[float], bool]
    goal: str


MEASURES = [
    Measure("1 MiB puts", "MB/s", "put", 1 << 20, 1000, "ucp_put_bw", (1 << 20) / 1e6,
            lambda ratio: ratio >= 0.9, "at least 0.9"),
    Measure("8-byte puts", "per second", "put", 8, 200_000, "ucp_put_bw", 1,
            lambda ratio: ratio >= 1, "at least 1"),
    Measure("8-byte call", "us", "call", 8, 30_000, "ucp_am_lat", 1,
            lambda ratio: ratio <= 1.3, "at most 1.3"),
]


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE, timeout=PATIENCE).stdout


def on(host: str, *command: object) -> list[str]:
    """Unlike ssh, this keeps the environment, and so the choice of UCX."""
    holder = Path(f"/mnt/{host}.pid").read_text().strip()
    return ["nsenter", "-t", holder, "-n", "-u", "-i", "-m", "--", *map(str, command)]


def run_perftest(perftest: str, target: str, measure: Measure) -> float:
    with subprocess.Popen(on(target, perftest), stdout=subprocess.DEVNULL) as server:
        try:
            while not output_of(*on(target, "ss", "-Hltn", f"sport = {PERFTEST_PORT}")):
                if server.poll() is not None:
                    sys.exit("ucx_perftest's server has ended")
                time.sleep(0.02)
            report = output_of(perftest, target, "-f", "-t", measure.perftest, "-s", measure.size,
                               "-n", measure.count, "-w", measure.count // 10)
            server.wait(PATIENCE)
        finally:
            server.kill()
    # Iterations; median, average and overall latency; bandwidth twice; message rate twice.
    columns = [float(word) for word in report.splitlines()[-1].split()]
    return columns[7] if measure.operation == "put" else 2 * columns[1]  # its latency is one way


def compare(options: argparse.Namespace, program: Path, measure: Measure) -> bool:
    target = "node0" if options.one_host else "node1"

    def ours(mode: str) -> float:
        return float(output_of(options.prefix / "bin/convene", "run", "-n", 2, "-H",
                               f"node0,{target}", program, measure.operation, measure.size,
                               measure.count, mode))

    rounds = [(run_perftest(options.perftest, target, measure), ours("manual"), ours("threads"))
              for _ in range(options.rounds)]
    peer, driven, threaded = (statistics.median(column) * measure.scale for column in zip(*rounds))
    ratios = [figures[1] / figures[0] for figures in rounds]
    figures = " | ".join(f"{value:,.{1 if value < 100 else 0}f}"
                         for value in (peer, driven, threaded))
    print(f"| {measure.title}, {measure.unit} | {figures} | {driven / peer:.2f} "
          f"({min(ratios):.2f} to {max(ratios):.2f}) | {measure.goal} |", flush=True)
    return options.one_host or measure.meets(driven / peer)


def compare_bench_command(options: argparse.Namespace, measure: Measure) -> bool:
    hosts = "node0" if options.one_host else "node0,node1"

    def ours() -> float:
        report = output_of(options.prefix / "bin/convene", "fabric", "bench", "-H", hosts, "--json",
                           "--op", measure.operation, "--size", measure.size,
                           "--count", measure.count)
        return float(json.loads(report)["results"][0]["ops_per_s"])

    rounds = [(run_perftest(options.perftest, hosts.split(",")[-1], measure), ours())
              for _ in range(options.rounds)]
    peer, own = (statistics.median(column) * measure.scale for column in zip(*rounds))
    ratios = [figures[1] / figures[0] for figures in rounds]
    print("\n| | ucx_perftest | convene fabric bench | Ratio (range) | Goal |")
    print("|---|---|---|---|---|")
    print(f"| {measure.title}, {measure.unit} | {peer:,.0f} | {own:,.0f} | {own / peer:.2f} "
          f"({min(ratios):.2f} to {max(ratios):.2f}) | {measure.goal} |")
    return options.one_host or measure.meets(own / peer)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=lambda path: Path(path).resolve(),
                        help="an optimised installation of convene")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--ucx", type=Path, help="the prefix of another UCX, for both to use")
    parser.add_argument("--one-host", action="store_true", help="shared memory, which has no goals")
    options = parser.parse_args()
    if "TESTNET_HOSTS" not in os.environ:
        testnet = HERE.parents[1] / "contrib/testnet"
        os.execv(testnet, [str(testnet), "2", sys.executable, *sys.argv])

    os.environ["PKG_CONFIG_PATH"] = str(options.prefix / "lib/pkgconfig")
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory) / "fabric_speed"
        output_of("g++", "-O2", HERE / "fabric_speed.cpp", "-o", program,
                  *shlex.split(output_of("pkg-config", "--cflags", "--libs", "convene-fabric")))
        options.perftest = options.ucx / "bin/ucx_perftest" if options.ucx else "ucx_perftest"
        if options.ucx:
            os.environ["LD_LIBRARY_PATH"] = str(options.ucx.resolve() / "lib")
        print("| | ucx_perftest | Caller drives | Threads drive | Caller's ratio (range) | Goal |")
        print("|---|---|---|---|---|---|")
        met = [compare(options, program, measure) for measure in MEASURES]
        return 0 if compare_bench_command(options, MEASURES[0]) and all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
