"""The PMIx front end, driven by libpmix's own client."""
import contextlib
import os
import re
import shutil
import signal
import socket
import struct
from pathlib import Path

import pytest

import harness
from harness import HOST_LIST, PATIENCE, Background, convene, execute, run, succeeds

pytestmark = pytest.mark.quick
SIDE_PROGRAM = "libexec/convene/convene-pmix"


def build(source):
    return harness.build(source, *harness.pkg_config("pmix"))


@pytest.fixture
def client():
    return build("pmix_client.c")


def all_ok(size):
    return [f"{rank} ok" for rank in range(size)]


def side_processes():
    return [pid for pid, name in harness.processes().items() if name == "convene-pmix"]


def start_waiting(client, *options):
    """A job whose ranks are connected and wait for the file `go`, and its PMIx port."""
    job = Background("run", "-n", 2, *options, client, "wait")
    job.await_output("waiting", 2)
    return job, int(re.search(r"127.0.0.1:(\d+)", job.stdout)[1])


def finish(job):
    Path("go").touch()
    assert (job.wait(), job.stderr) == (0, "")


def is_dropped(connection):
    connection.settimeout(PATIENCE)
    with contextlib.suppress(ConnectionResetError):
        return connection.recv(1) == b""
    return True


@pytest.mark.parametrize("hosts", ["node0", HOST_LIST])
@pytest.mark.parametrize("way", ["all", "ring"])
@pytest.mark.parametrize("size", [7, 48])
def test_wireup(way, hosts, size):
    wireup = build(harness.TOP / "test/bench/wireup_pmix.c")
    assert succeeds(run("-n", size, "-H", hosts, wireup, way)) == f"wired {size} ranks\n"


@pytest.mark.parametrize("mode, size", [("subsets", 7), ("large", 5), ("names", 3), ("timeout", 3),
                                        ("group", 4)])
def test_across_hosts(client, mode, size):
    assert sorted(succeeds(run("-n", size, "-H", HOST_LIST, client, mode)).splitlines()) == (
        all_ok(size))


@pytest.mark.parametrize("mode", ["subsets", "large", "group"])
def test_with_a_shared_store_on_one_of_the_hosts(client, mode):
    output = succeeds(run("-H", "node0:16,node1:2", client, mode))
    assert set(output.splitlines()) == set(all_ok(18))


def test_only_many_ranks_of_a_pmix_program_get_a_shared_store(client):
    assert succeeds(run("-n", 16, client, "store")).count("ds21") == 16
    assert "ds21" not in succeeds(run("-n", 2, client, "store"))
    assert "ds21" not in succeeds(run("-n", 16, "env"))


def test_a_get_waits_for_a_host_whose_server_has_not_started(client):
    late = 'test $CONVENE_RANK = 2 && sleep 0.3; exec "$0" modex'
    output = succeeds(run("-n", 3, "-H", HOST_LIST, "sh", "-c", late, client))
    assert sorted(output.splitlines()) == all_ok(3)


@pytest.mark.parametrize("programs", [1, 2])
def test_ranks_know_their_places(client, programs):
    command = [client, "describe"]
    if programs == 2:
        command = ["-n", 1, *command, ":", "-n", 2, *command]
    output = succeeds(run("-H", "node2:2,10.213.0.1:1", *command))
    assert sorted(line for line in output.splitlines() if ":" in line) == [
        "0: local rank 0, peers 0,1, node 0, program 0, next on node2",
        f"1: local rank 1, peers 0,1, node 0, program {programs - 1}, next on 10.213.0.1",
        f"2: local rank 0, peers 2, node 1, program {programs - 1}, next on node2"]


def test_only_bound_ranks_have_a_locality(client):
    assert "0: next is at nowhere" in succeeds(run("-n", 1, client, "locality"))
    bound = succeeds(run("-n", 1, "--bind-to", "hwthread", client, "locality"))
    assert re.search(r"0: next is at \S*HT\d", bound)


@pytest.mark.parametrize("hosts", ["node0", HOST_LIST])
def test_leaving_without_finalizing_ends_the_job(client, hosts):
    result = run("-n", 3, "-H", hosts, client, "leave")
    assert result.returncode == 125 and "convene: rank 1 on" in result.stderr


@pytest.mark.parametrize("hosts, size", [("node0:2", 2), ("node0:2,node1:2", 4)])
def test_a_program_that_ends_late_does_not_disturb_the_next(client, hosts, size):
    result = run("-H", hosts, "sh", "-c", 'for n in 1 2 3; do ROUND=$n "$0" again || exit; done',
                 client)
    assert sorted(succeeds(result).splitlines()) == sorted(3 * all_ok(size))


def test_a_further_program_that_one_rank_does_not_run_ends_the_job(client):
    result = run("-n", 2, "sh", "-c", '"$0"; test $PMIX_RANK = 1 || "$0"', client)
    assert result.returncode == 125
    assert re.search(r"rank 1 on node0 .* after finalizing,\n.* while rank 0 waits for it in a "
                     "further MPI program", result.stderr)


@pytest.mark.parametrize("value, status", [("1", 125), ("false", 0)])
def test_a_further_program_is_refused_if_it_would_not_wait_for_addresses(client, value, status):
    name = "OMPI_MCA_pmix_base_async_modex"
    result = run("-n", 2, "sh", "-c", '"$0" && "$0"', client, env={name: value})
    assert (result.returncode, f"unset {name}" in result.stderr) == (status, status != 0)


def test_a_name_that_lasts_until_read_goes_when_another_run_reads_it(client):
    succeeds(convene("up", "-H", "node0:1,node1:1"))
    try:
        publisher = Background("run", "--pool", "default", "-n", 1, client, "offer")
        reader = run("--pool", "default", "-n", 1, client, "take")
        finish(publisher)
    finally:
        convene("down")
    assert succeeds(reader) == "0 ok\n"


def test_other_jobs_start_no_server():
    job = Background("run", "-n", 2, "sh", "-c", "echo up; until [ -e go ]; do sleep 0.02; done")
    job.await_output("up", 2)
    assert side_processes() == []
    finish(job)


def test_the_death_of_a_server_fails_the_job(client):
    job, _ = start_waiting(client, "-H", "node1")
    [server] = side_processes()
    os.kill(server, signal.SIGKILL)
    assert job.wait() == 125
    assert re.search("on node1, the PMIx server.*SIGKILL", job.stderr)


@pytest.mark.parametrize("stand_in, cause", [
    (None, "convene-pmix: not found"), ("#!/bin/sh\necho 'no room' >&2; exit 1", "no room")])
def test_a_server_that_cannot_start_fails_the_job_with_the_cause(client, tmp_path, stand_in, cause):
    for part in ("bin", "libexec"):
        shutil.copytree(harness.PREFIX / part, tmp_path / part)
    if stand_in:
        (tmp_path / SIDE_PROGRAM).write_text(stand_in)
    else:
        (tmp_path / SIDE_PROGRAM).unlink()
    result = execute(tmp_path / "bin/convene", "run", "-n", 2, client)
    assert result.returncode == 125
    assert "PMIx" in result.stderr and cause in result.stderr


def test_stray_and_silent_connections_do_no_harm(client):
    job, port = start_waiting(client)
    with contextlib.ExitStack() as connections:
        def send(data):
            connection = connections.enter_context(socket.create_connection(("127.0.0.1", port)))
            connection.sendall(data)
            return connection
        send(b"")
        send(struct.pack("=iIQ", -1, 0, 100) + b"half")
        assert is_dropped(send(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"))
        assert is_dropped(send(struct.pack("=iIQ", -1, 0, 8) + b"\xff" * 8))
        finish(job)


def test_a_rank_of_another_job_is_refused(client):
    result = run("-n", 1, "env", "PMIX_NAMESPACE=other", client)
    assert result.returncode == 1 and "PMIx_Init" in result.stderr


def test_another_user_is_refused_before_a_byte_is_read(client):
    try:
        os.seteuid(65534)
    except OSError:
        pytest.skip("only root can act as a second user")
    stranger = socket.socket()
    os.seteuid(0)
    job, port = start_waiting(client)
    with stranger:
        stranger.connect(("127.0.0.1", port))
        assert is_dropped(stranger)
    finish(job)


DEBIANS = execute("pkg-config", "--variable=libdir", "pmix").stdout.strip()
NEWER = [pytest.param(harness.PEERS / f"{peer}/lib", id=version, marks=pytest.mark.peer(peer))
         for version, peer in [("5", "openmpi5"), ("6", "pmix6")]]


@pytest.mark.parametrize("directory", [pytest.param(DEBIANS, id="4"), *NEWER])
def test_libpmix_makes_the_calls_that_the_server_replaces(client, directory, tmp_path):
    """Pins src/daemon/front/pmix/interpose.cpp, by what the dynamic linker says it bound."""
    env = {"CONVENE_LIBPMIX": f"{directory}/libpmix.so.2", "LD_DEBUG": "bindings",
           "LD_DEBUG_OUTPUT": str(tmp_path / "linker")}
    output = succeeds(run("-n", 3, "-H", HOST_LIST, client, "subsets", env=env))
    assert sorted(output.splitlines()) == all_ok(3)
    log = "".join(path.read_text() for path in tmp_path.glob("linker.*"))
    bound = re.findall(rf"binding file {directory}/libpmix\S+ \[0\] to \S+/convene-pmix \[0\]: "
                       r"normal symbol `(\w+)'", log)
    assert {"listen", "accept", "read"} <= set(bound)


@pytest.mark.parametrize("call, other", [(b"listen", b"getuid"), (b"accept", b"access"),
                                         (b"read", b"labs")])
def test_a_libpmix_that_makes_other_calls_is_refused_plainly(client, call, other, tmp_path):
    library = Path(DEBIANS, "libpmix.so.2").read_bytes()
    (tmp_path / "libpmix.so.2").write_bytes(library.replace(call + b"\0", other + b"\0", 1))
    result = run("-n", 2, client, env={"CONVENE_LIBPMIX": str(tmp_path / "libpmix.so.2")})
    assert result.returncode == 125
    assert re.search(rf"PMIx 4.* does not call {call.decode()}\(\)", result.stderr), result.stderr


def with_library(directory, *command):
    return ["env", f"LD_PRELOAD={directory}/libpmix.so.2", *command]


@pytest.mark.parametrize("directory", NEWER)
def test_the_server_takes_the_libpmix_of_its_ranks(client, directory):
    job = Background("run", "-H", "node0:2,node1:1", *with_library(directory, client, "wait"))
    job.await_output("waiting", 3)
    maps = [Path(f"/proc/{pid}/maps").read_text() for pid in side_processes()]
    finish(job)
    assert [f"{directory}/libpmix.so" in each for each in maps] == [True, True]


@pytest.mark.parametrize("directory", NEWER)
@pytest.mark.parametrize("mode, hosts, size", [
    ("group", "node0", 2), ("group", HOST_LIST, 4), ("large", HOST_LIST, 4),
    ("names", HOST_LIST, 3), ("modex", HOST_LIST, 3)])
def test_newer_clients(client, directory, mode, hosts, size):
    late = ["sh", "-c", 'test $CONVENE_RANK = 2 && sleep 0.3; exec "$@"', "-"] * (mode == "modex")
    result = run("-n", size, "-H", hosts, *late, *with_library(directory, client, mode))
    assert sorted(succeeds(result).splitlines()) == all_ok(size)


@pytest.mark.peer("openmpi5")
def test_ranks_whose_libpmix_the_server_cannot_load_are_served_and_warned_of_groups(client):
    """As in a container, the library is not where the ranks found it."""
    home = harness.PEERS / "openmpi5/lib"
    script = f'cp {home}/libpmix.so.2 . && exec 9<libpmix.so.2 && rm libpmix.so.2 && exec "$@"'
    command = ["-n", 1, "sh", "-c", script, "-", "env", "LD_PRELOAD=/proc/self/fd/9", client]
    assert succeeds(run(*command, "large")) == "0 ok\n"
    assert "the ranks' libpmix 5" in run(*command, "group").stderr


def transport_keys(client, **env):
    return re.findall("key (.*)", succeeds(run("-n", 3, "-H", HOST_LIST, client, "key", env=env)))


def test_a_job_and_its_children_share_a_transport_key(client):
    first, second = transport_keys(client), transport_keys(client)
    assert re.fullmatch("[0-9a-f]{16}-[0-9a-f]{16}", first[0])  # as Open MPI parses it
    assert first == 5 * first[:1] and second == 5 * second[:1] and first != second
    assert transport_keys(client, OMPI_MCA_orte_precondition_transports="mine") == 5 * ["mine"]
