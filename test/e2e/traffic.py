"""What the tests of `convene fabric check` and `convene fabric bench` share."""
import contextlib
import json

import harness
from harness import on, succeeds


def report_of(result, status=0):
    assert result.returncode == status, (result.stdout, result.stderr)
    assert status != 0 or not result.stderr, result.stderr
    return json.loads(result.stdout)


def address_of(host):
    return f"10.213.0.{harness.HOSTS.index(host) + 1}"


@contextlib.contextmanager
def blocked(host, peer):
    """Drops what passes between two hosts. Yields a test of whether either has tried."""
    succeeds(on(host, "nft", "-f", "-", input=f"""table ip cut {{
        counter lost {{}}
        chain arriving {{ type filter hook input priority 0; ip saddr {address_of(peer)} \
            counter name lost drop; }}
    }}"""))
    try:
        yield lambda: "packets 0 " not in succeeds(on(host, "nft", "list", "counters"))
    finally:
        succeeds(on(host, "nft", "delete", "table", "ip", "cut"))


@contextlib.contextmanager
def slowed(host):
    """Holds what a host sends to about 3 MB/s."""
    succeeds(on(host, *"tc qdisc add dev eth0 root tbf rate 25mbit burst 32k limit 4m".split()))
    try:
        yield
    finally:
        succeeds(on(host, *"tc qdisc del dev eth0 root".split()))


def faults(**variables):
    """The environment for programs/fabric_faults.c."""
    shim = harness.build("fabric_faults.c", "-shared", "-fPIC", f"-I{harness.PREFIX}/include")
    return {"LD_PRELOAD": shim, "ASAN_OPTIONS": "verify_asan_link_order=0",
            **{name: str(value) for name, value in variables.items()}}


def follower(rank):
    """The pid of a running follower."""
    def is_it(pid):
        with open(f"/proc/{pid}/environ", "rb") as environment:
            return f"CONVENE_RANK={rank}".encode() in environment.read().split(b"\0")
    [pid] = [pid for pid, name in harness.processes().items()
             if name == "convene-traffic" and is_it(pid)]
    return pid
