#!/usr/bin/env python3
"""How long --ship takes to send a file to every other host, against one scp for each at once.

contrib/testnet 17 contrib/with-sshd test/bench/ship.py PREFIX [MEGABYTES [ROUNDS]]

Both write to the disk of /var/tmp, which needs room for one more copy than there are hosts. The
time of convene includes starting its daemons, running a rank on each host and removing the copies.
"""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from timing import Command, words

PATIENCE = 600
MEGABYTE = 10**6


def time_together(commands: Sequence[Command]) -> float:
    os.sync()  # so that neither pays for what the other wrote
    began = time.perf_counter()
    running = [subprocess.Popen(words(each), stdin=subprocess.DEVNULL) for each in commands]
    if any([process.wait(PATIENCE) for process in running]):
        raise RuntimeError(f"{' '.join(words(commands[0]))} failed")
    return time.perf_counter() - began


def time_scp(source: Path, hosts: list[str]) -> float:
    copies = {host: source.with_name(host) for host in hosts}
    seconds = time_together([["scp", "-q", "-S", "/mnt/bin/ssh", source, f"{host}:{copy}"]
                             for host, copy in copies.items()])
    for copy in copies.values():
        if copy.stat().st_size != source.stat().st_size:
            raise RuntimeError(f"scp cut {copy} short")
        copy.unlink()
    return seconds


def time_ship(prefix: str, source: Path, hosts: list[str]) -> float:
    is_whole = f"test $(stat -c %s {source.name}) = {source.stat().st_size}"
    return time_together([[f"{prefix}/bin/convene", "run", "-H", ",".join(hosts), "--ppn", 1,
                           "--ship", source, "sh", "-c", is_whole]])


def main(prefix: str, megabytes: str = "1000", rounds: str = "3") -> None:
    hosts = os.environ["TESTNET_HOSTS"].split(",")[1:]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.environ["CONVENE_SHIP_DIR"] = folder
        source = Path(folder, "payload")
        with source.open("wb") as file:
            for _ in range(int(megabytes)):
                file.write(os.urandom(MEGABYTE))
        times = [(time_ship(prefix, source, hosts), time_scp(source, hosts))
                 for _ in range(int(rounds))]
    ship, scp = (statistics.median(column) for column in zip(*times))
    print(f"{megabytes} MB to {len(hosts)} hosts: --ship {ship:.2f} s, scp {scp:.2f} s, "
          f"ratio {ship / scp:.2f} (the target is at most 1)")
    sys.exit(ship > scp)


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
