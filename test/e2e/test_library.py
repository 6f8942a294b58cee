"""libconvene, and through it the daemon's store and fences, on one host and on three."""
import re
import socket
import threading

import msgpack
import pytest

import harness
from harness import HOST_LIST, PREFIX, TOP, execute, run, succeeds
from programs.wire_client import HEADER, frame

pytestmark = pytest.mark.quick
LIBRARY = PREFIX / "lib/libconvene.so"
CASES = {
    "data.c": ["collected", "fetched", "scopes", "puts_again", "many_fences", "subsets",
               "overlapping", "waits_for_commit", "outlives_its_owner", "large", "bad_arguments"],
    "concurrency.c": ["out_of_order", "descriptor", "abandoned", "time_limits", "interrupted",
                      "threads", "forks"],
    "job.c": ["names"],
}
if not harness.SANITIZE:  # UBSan's own checks need spare descriptors
    CASES["concurrency.c"].append("out_of_descriptors")


@pytest.fixture(params=[[], ["-H", HOST_LIST]], ids=["one_host", "three_hosts"])
def hosts(request):
    return request.param


def program(name):
    return harness.build_native(f"native/{name}")


@pytest.mark.threads
@pytest.mark.parametrize("source, case", [(source, case) for source, cases in CASES.items()
                                          for case in cases])
def test_case(source, case, hosts):
    assert succeeds(run("-n", 6, *hosts, program(source), case)) == "ok\n" * 6


def test_a_rank_past_its_quota_costs_the_others_nothing():
    assert succeeds(run("-n", 64, "-H", HOST_LIST, program("data.c"), "quota")) == "ok\n" * 64


def test_attributes_give_the_process_map():
    job = program("job.c")
    output = succeeds(run("-H", "node0:2,node1:1,node2:2", "-n", 3, job, "attributes", ":",
                          "-n", 2, job, "attributes"))
    assert [line for line in output.splitlines() if line != "ok"] == [
        "3 hosts, 2 programs", "node0 0 0 2 0-1 0", "node0 0 1 2 0-1 0", "node1 1 0 1 2 0",
        "node2 2 0 2 3-4 1", "node2 2 1 2 3-4 1"]


def test_spawn(hosts):
    assert succeeds(run("-n", 3, *hosts, program("job.c"), "spawns")) == "ok\n" * 5


def test_spawn_takes_the_structs_of_other_versions():
    assert succeeds(run("-n", 1, program("job.c"), "spawns_with_other_headers")) == "ok\n"


def test_survivors_learn_of_a_dead_rank(hosts):
    result = run("-n", 6, *hosts, "--keep-going", program("job.c"), "survives")
    assert (result.returncode, result.stdout) == (3, "ok\n" * 5), result.stderr


@pytest.mark.parametrize("option, status", [("--ulfm", 0), ("--keep-going", 137)])
def test_deaths_can_be_polled_for(hosts, option, status):
    result = run("-n", 6, *hosts, option, program("job.c"), "hears_of_deaths")
    assert (result.returncode, result.stdout) == (status, "ok\n" * 4), result.stderr


def test_abort(hosts):
    result = run("-n", 6, *hosts, program("job.c"), "aborts")
    assert result.returncode == 42
    assert "rank 5" in result.stderr and "the matrix is singular" in result.stderr


def test_the_cpp_header():
    raii = program("raii.cpp")
    assert succeeds(run("-n", 3, "-H", HOST_LIST, raii)) == "ok\n" * 4
    assert run("-n", 1, raii, "gave up").returncode == 7


def test_the_example(hosts):
    hello = harness.build_native(PREFIX / "share/doc/convene/examples/hello.c")
    lines = sorted(succeeds(run("-n", 3, *hosts, hello)).splitlines())
    assert len(lines) == 3
    assert lines[0] == f"rank 0 of 3 heard: hello from rank 1 on node{1 if hosts else 0}"
    assert succeeds(execute(hello)) == "rank 0 of 1 heard: hello from rank 0 on node0\n"


@pytest.mark.parametrize("pattern", ["all", "ring"])
def test_the_benchmark(pattern, hosts):
    wireup = harness.build_native(TOP / "test/bench/wireup_native.c")
    assert succeeds(run("-n", 24, *hosts, wireup, pattern)) == "wired 24 ranks\n"


def test_outside_a_job_it_is_a_job_of_one():
    assert succeeds(execute(program("job.c"), "alone")) == "ok\n"


def orphaned(**env):
    env = {"CONVENE_SOCKET": "socket", "CONVENE_RANK": "0", **env}
    return succeeds(execute(program("job.c"), "orphaned", env=env))


def test_a_stale_environment_is_an_error():
    assert "cannot be reached: cannot connect to the daemon at socket: No such file" in orphaned()
    assert "CONVENE_RANK is not a number" in orphaned(CONVENE_RANK="x")


WELCOME = frame(1, 0, msgpack.packb({"size": 2, "job": 1, "quota": 1000}))


@pytest.mark.parametrize("reply, expected", [
    (b"", "does not answer"),
    (b"HTTP/1.1 400 Bad Request\r\n", "not a daemon's socket"),
    (frame(1, 0, msgpack.packb({"status": -11, "message": "go away"})), "refused this process"),
    (WELCOME, "the daemon has closed the connection"),
    (WELCOME + frame(3, 1, b"\xc1"), "malformed frame"),
], ids=["closes", "garbage", "refuses", "dies", "garbles"])
def test_a_broken_daemon_gives_errors_and_no_signal(reply, expected):
    def serve():
        with listener.accept()[0] as peer:
            peer.recv(HEADER.size + 4096)
            peer.sendall(reply)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        listener.listen()
        threading.Thread(target=serve, daemon=True).start()
        assert expected in orphaned()


def test_connecting_retries_while_the_backlog_is_full():
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as filler:
        listener.bind("socket")
        listener.listen(0)
        filler.connect("socket")
        rank = harness.Background("orphaned", program=program("job.c"),
                                  env={"CONVENE_SOCKET": "socket", "CONVENE_RANK": "0"})
        harness.wait_until(lambda: ") S " in open(f"/proc/{rank.pid}/stat").read(), "a retry")
        listener.settimeout(harness.PATIENCE)
        listener.accept()[0].close()
        with listener.accept()[0] as peer:
            assert peer.recv(4) == b"CNVN"
        assert rank.wait() == 0


def test_only_the_api_is_exported():
    header = (PREFIX / "include/convene/convene.h").read_text()
    declared = set(re.findall(r"\b(convene_\w+)\(", header))
    listing = succeeds(execute("nm", "-D", "--defined-only", "--with-symbol-versions", LIBRARY))
    exported = set(re.findall(r" [^A] (\S+)", listing))
    later = {"convene_dead_ranks_nb": "0.2"}
    assert exported == {f"{name}@@CONVENE_{later.get(name, '0.1')}" for name in declared}
    assert "[libconvene.so.0]" in succeeds(execute("readelf", "-d", LIBRARY))


def test_it_loads_no_more_of_the_cpp_runtime_than_the_daemon_does():
    library, daemon = (succeeds(execute("readelf", "-d", path))
                       for path in (LIBRARY, PREFIX / "bin/convened"))
    assert ("libstdc++" in library) == ("libstdc++" in daemon)
