#!/usr/bin/env python3
"""How soon a PyTorch job of 8 ranks has done its first all-reduce, with and without --preimport.

contrib/testnet 1 test/bench/training.py PREFIX [ROUNDS]

start    from the command to the last rank's all-reduce, against torchrun
restart  from a rank's crash to the next attempt's all-reduce, against a start without the flag
"""
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from timing import words

PEERS = Path(os.environ.get("CONVENE_PEERS", Path.home() / ".cache/convene/peers"))
PROGRAM = Path(__file__).resolve().parents[1] / "e2e/programs/first_step.py"
RANKS = 8
PATIENCE = 300
START_TARGET = 4
RESTART_TARGET = 15


def events_of(*command: object) -> dict[str, float]:
    """When the last rank printed each word, in seconds from the command's start."""
    began = time.monotonic()
    result = subprocess.run(words(command), stdin=subprocess.DEVNULL, capture_output=True,
                            text=True, timeout=PATIENCE)
    if result.returncode != 0 or "--preimport" in result.stderr:
        raise RuntimeError(f"{' '.join(words(command))} failed:\n{result.stderr}")
    events = {"exit": time.monotonic() - began}
    for word, moment in map(str.split, result.stdout.splitlines()):
        events[word] = max(events.get(word, 0), float(moment) - began)
    return events


def one_round(convene: Path) -> dict[str, float]:
    plain: list[object] = [convene, "run", "-n", RANKS]
    program = [PEERS / "torch/bin/python", PROGRAM]
    torchrun = events_of(PEERS / "torch/bin/torchrun", "--standalone", "--nproc-per-node", RANKS,
                         PROGRAM)
    cold = events_of(*plain, *program)
    warm = events_of(*plain, "--preimport", "torch", *program)
    again = events_of(*plain, "--preimport", "torch", "--max-restarts", 1, *program, "crash")
    return {"torchrun": torchrun["reduced"], "cold": cold["reduced"], "warm": warm["reduced"],
            "restart": again["reduced"] - again["crashed"],
            "torchrun to exit": torchrun["exit"], "warm to exit": warm["exit"]}


def main(prefix: str, rounds: str = "3") -> int:
    convene = Path(prefix) / "bin/convene"
    events_of(convene, "run", "-n", 1, PEERS / "torch/bin/python", PROGRAM)  # warms the caches
    results = [one_round(convene) for _ in range(int(rounds))]

    def row(title: str, own: str, other: str, target: int | None = None) -> bool:
        ratios = [each[other] / each[own] for each in results]
        seconds = [statistics.median(each[name] for each in results) for name in (own, other)]
        print(f"{title}: {seconds[0]:.2f} s against {seconds[1]:.2f} s, "
              f"{min(ratios):.1f}-{max(ratios):.1f}x" + (f" (target {target}x)" if target else ""))
        return statistics.median(ratios) >= (target or 0)

    return 0 if all([
        row("start without the flag, against torchrun", "cold", "torchrun"),
        row("start with --preimport, against torchrun", "warm", "torchrun", START_TARGET),
        row("the same, up to the launcher's exit", "warm to exit", "torchrun to exit"),
        row("restart with --preimport, against a cold start", "restart", "cold", RESTART_TARGET),
    ]) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 3 else __doc__)
