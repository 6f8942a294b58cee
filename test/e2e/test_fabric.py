"""libconvene-fabric, over each transport and with both an old UCX and a current one."""
import re
import socket
import threading
from pathlib import Path

import pytest

import harness
from harness import CONVENE, HOST_LIST, PREFIX, execute, run, succeeds

UCX_PEER = harness.PEERS / "ucx"
RANK_CASES = ["bytes", "caller_drives", "sealed", "scatter", "atomics", "bounds",
              "many_threads", "one_flush_per_batch", "connect_all", "calls", "withdraw",
              "withdraw_in_flight", "remove_in_flight", "sleeps_when_idle", "temporaries",
              "client_finalized_first"]
SERVER_CASES = ["messages", "allocator", "failures_harm_no_others", "bounded_queues",
                "shutdown_drains", "ports", "devices", "clients_and_hooks", "secure", "no_cuda"]
PLACES = {"shared_memory": ([], "sysv/memory posix/memory"), "tcp": (["-H", HOST_LIST], "tcp/eth0")}


def current_ucx(directory):
    """A library path that holds the current UCX, and nothing else of its environment."""
    for library in [*UCX_PEER.glob("lib/libuc[mpst].so.0"), UCX_PEER / "lib/ucx"]:
        (directory / library.name).symlink_to(library)
    loaded = execute("ldd", PREFIX / "lib/libconvene-fabric.so", env={"LD_LIBRARY_PATH": directory})
    assert f"{directory}/libucp.so.0" in loaded.stdout
    return str(directory)


@pytest.fixture(autouse=True)
def ucx_leaves_mmap_to_the_thread_sanitizer(monkeypatch):
    if any("thread" in flag for flag in harness.SANITIZE):
        monkeypatch.setenv("UCX_MEM_EVENTS", "n")


@pytest.fixture(params=["debian", pytest.param("current", marks=pytest.mark.peer("ucx"))])
def ucx(request, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    if request.param == "current":
        monkeypatch.setenv("LD_LIBRARY_PATH", current_ucx(tmp_path_factory.mktemp("ucx")))


def program(name, *flags):
    return harness.build(harness.PROGRAMS / "fabric" / name,
                         *harness.pkg_config("convene-fabric"), *flags, *harness.SANITIZE)


def passed(output):
    return re.findall(r"^ok (\w+)$", output, re.MULTILINE)


@pytest.mark.quick
@pytest.mark.parametrize("place", PLACES)
def test_ranks(ucx, place):
    hosts, path = PLACES[place]
    result = run("-n", 3, *hosts, program("ranks.cpp"), *RANK_CASES, env={"EXPECTED_PATH": path})
    assert passed(succeeds(result)) == RANK_CASES


def test_why_names_the_wait_for_a_region_while_it_lasts():
    job = harness.Background("run", "-H", "node0:1,node1:1", program("ranks.cpp"),
                             "misspelt_region")
    wait = re.compile(r"rank 0 has waited [1-9]\S* for the region 'wieghts' of rank 1")
    harness.wait_until(lambda: wait.search(harness.convene("why", "--no-stacks").stdout),
                       "the wait to be named")
    Path("go").touch()
    job.await_output("registered", 2)
    harness.wait_until(lambda: "wieghts" not in harness.convene("why", "--no-stacks").stdout,
                       "the wait to end")
    Path("end").touch()
    assert job.wait() == 0


def test_memory_that_cannot_be_waited_for_is_not_sent_after_it_is_freed():
    result = run("-n", 1, program("ranks.cpp"), "dropped_in_a_turn")
    assert result.returncode == 134 and "use then()" in result.stderr


@pytest.mark.peer("ucx")
def test_ranks_over_verbs(tmp_path):
    """Both releases of UCX share one boot, which is most of the cost."""
    cases = ["bytes", "atomics", "calls"]
    result = execute(harness.TOP / "contrib/softroce", "env", "SMALL=1",
                     "EXPECTED_PATH=rc_verbs/rxe0:1", "UCX_TLS=rc_verbs,ud_verbs",
                     "sh", "-c", 'test -e "$0/libucp.so.0" && "$@" && LD_LIBRARY_PATH=$0 "$@"',
                     current_ucx(tmp_path), CONVENE, "run", "-n", 2, program("ranks.cpp"), *cases,
                     timeout=9 * harness.PATIENCE)
    assert passed(succeeds(result)) == cases * 2


@pytest.mark.quick
@pytest.mark.parametrize("place", PLACES)
def test_a_killed_rank_fails_only_its_own_operations(ucx, place):
    result = run("-n", 3, *PLACES[place][0], "--keep-going", program("failures.cpp"), "killed")
    assert (passed(result.stdout), result.returncode) == (["killed"], 137), result.stderr
    assert "line " not in result.stderr


@pytest.mark.quick
def test_late_and_absent_ranks(ucx):
    cases = ["overdue_call", "absent", "departed"]
    assert passed(succeeds(run("-n", 3, "-H", HOST_LIST, program("failures.cpp"), *cases))) == cases


def test_a_pulled_cable_fails_operations_until_it_is_back(ucx):
    result = harness.in_cluster(3, CONVENE, "run", "-n", 3, "-H", HOST_LIST, "--dead-after", 100,
                                program("failures.cpp"), "pulled_cable")
    assert passed(succeeds(result)) == ["pulled_cable"]


@pytest.mark.quick
def test_servers(ucx):
    assert succeeds(execute(program("servers.cpp"), *SERVER_CASES)).split()[1::2] == SERVER_CASES


def test_a_gibibyte_each_way():
    assert passed(succeeds(execute(program("servers.cpp"), "gibibyte"))) == ["gibibyte"]


@pytest.mark.quick
def test_malformed_requests(ucx):
    result = execute(program("malformed.cpp", "-lucp"), "malformed")
    assert passed(succeeds(result)) == ["malformed"]


class Recorder:
    """Keeps the packets that cross this test host's own eth0."""

    def __enter__(self):
        self.packets, self._stop = [], False
        every_protocol = 3
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self._socket.bind(("eth0", every_protocol))
        self._socket.settimeout(0.05)
        self._thread = threading.Thread(target=self._record)
        self._thread.start()
        return self

    def _record(self):
        while True:
            try:
                self.packets.append(self._socket.recv(4096))
            except TimeoutError:
                if self._stop:
                    return

    def __exit__(self, *_):
        self._stop = True
        self._thread.join()
        self._socket.close()


@pytest.mark.parametrize("secret", [{}, {"SECRET": "16 bytes or more"}], ids=["plain", "sealed"])
def test_a_call_between_hosts_is_legible_only_without_a_secret(secret):
    servers = program("servers.cpp")
    server = harness.Background("serve", program=servers, env=secret)
    server.await_output("\n")
    assert server.stdout.startswith("ucx://10.213.0.1:")
    with Recorder() as recorder:
        visit = harness.on("node1", servers, "visit",
                           env={"URL": server.stdout, "SMALL": "1", **secret})
    assert succeeds(visit) == "tcp/eth0\nok visit\n"
    assert server.wait() == 0
    assert len(recorder.packets) > 20
    assert any(b"the eagle has landed" in packet for packet in recorder.packets) == (not secret)


@pytest.mark.quick
def test_the_c_interface():
    assert succeeds(run("-n", 1, program("plain.c", "-std=c99", "-pedantic-errors"))) == (
        "rank 0 on node0: function 1 failed: no thanks\nthe operation was canceled\n")


def installed_example(name):
    return harness.build(PREFIX / f"share/doc/convene/examples/{name}.cpp", "-std=c++17",
                         "-Wall", "-Wextra", "-Werror", *harness.pkg_config("convene-fabric"),
                         *harness.SANITIZE)


@pytest.mark.parametrize("place", PLACES)
def test_a_rank_may_run_one_program_after_another(place):
    """Rank 1 comes late to the second, while the first one's address is still in the store."""
    script = '"$0" && sleep "$((CONVENE_RANK == 1))" && "$0"'
    output = succeeds(run("-n", 3, *PLACES[place][0], "sh", "-c", script,
                          installed_example("rma_ring")))
    assert output.count("rma_ring: ok, 3 ranks") == 2


@pytest.mark.parametrize("name", ["rma_ring", "rpc_echo"])
def test_the_installed_examples(name):
    example = installed_example(name)
    assert succeeds(execute(example)).startswith(f"{name}: ok, 1 ranks")
    for size, hosts in [(1, []), (2, []), (7, ["-H", HOST_LIST])]:
        output = succeeds(run("-n", size, *hosts, example))
        assert re.fullmatch(f"{name}: ok, {size} ranks .*\n", output)


def test_the_library_exports_its_header_and_nothing_else():
    header = (PREFIX / "include/convene/fabric.h").read_text()
    declared = set(re.findall(r"\b(convene_\w+)\(", header))
    symbols = succeeds(execute("nm", "-D", "--defined-only", "--extern-only",
                               PREFIX / "lib/libconvene-fabric.so"))
    exported = {line.split()[-1] for line in symbols.splitlines()} - {"CONVENE_FABRIC_0.1"}
    assert exported == {f"{name}@@CONVENE_FABRIC_0.1" for name in declared}
