"""MPI's spawn, names and ports, across hosts."""
import os
import re
from pathlib import Path

import pytest

import mpis
from harness import HOST_LIST, PREFIX, Background, convene, execute, run, succeeds, wait_until

ONE_OF_EACH_PROTOCOL = mpis.params(mpis.MPICH5, mpis.OPENMPI4)


def dynamic(mpi, ranks, *arguments, hosts=HOST_LIST, **env):
    return run("-n", ranks, "-H", hosts, mpi.build("mpi_dynamic.c"), *arguments,
               env={**mpi.env, **env})


@pytest.mark.parametrize("mpi", mpis.SPAWNING)
def test_spawn_on_one_host(mpi, tmp_path):
    assert sorted(succeeds(dynamic(mpi, 1, "spawn", 2, hosts="node0")).splitlines()) == [
        f"child 0 of program 0 on node0 in {tmp_path} got '' and met 3",
        f"child 1 of program 0 on node0 in {tmp_path} got '' and met 3",
        "parent 0 met 3"]


@pytest.mark.parametrize("mpi", mpis.SPAWNING)
def test_spawn_multiple_across_hosts(mpi, tmp_path):
    output = succeeds(dynamic(mpi, 2, "multiple", CHILD_HOST="node2"))
    assert sorted(re.sub("(program 0) on node.", r"\1", output).splitlines()) == [
        f"child 0 of program 0 in {tmp_path} got 'two words' and met 5",
        f"child 1 of program 0 in {tmp_path} got 'two words' and met 5",
        "child 2 of program 1 on node2 in / got 'a=b' and met 5",
        "parent 0 met 5", "parent 1 met 5"]


@pytest.mark.parametrize("mpi", mpis.SPAWNING)
def test_publish_lookup_connect_and_accept(mpi):
    # With all its transports, UCX's address does not fit in MPICH's port name, under any launcher.
    short = {"UCX_TLS": "tcp", "UCX_NET_DEVICES": "eth0", "UCX_LOG_LEVEL": "error"}
    assert sorted(succeeds(dynamic(mpi, 3, "connect", **short)).splitlines()) == [
        f"rank {rank} met 3" for rank in (0, 0, 1, 1, 2, 2)]


@pytest.mark.parametrize("mpi", mpis.params(mpis.OPENMPI4, mpis.OPENMPI5))
def test_spawn_from_ranks_that_are_offered_a_shared_store(mpi):
    output = succeeds(dynamic(mpi, 17, "spawn", 2, hosts="node0:16,node1:3",
                              OMPI_MCA_pml="ob1", OMPI_MCA_btl="^ofi,uct"))
    assert output.count("met 19") == 19


@pytest.mark.parametrize("mpi", ONE_OF_EACH_PROTOCOL)
def test_a_spawned_rank_that_fails_fails_the_run(mpi):
    result = dynamic(mpi, 1, "spawn", 2, "fail")
    assert result.returncode == 9, result.stderr
    assert re.search(r"convene: rank 1 .*exited with status 9", result.stderr)


@pytest.mark.parametrize("mpi", ONE_OF_EACH_PROTOCOL)
def test_spawning_a_missing_program_is_the_callers_to_handle(mpi):
    result = dynamic(mpi, 1, "missing")
    assert (result.returncode, result.stdout) == (0, "handled\n"), result.stderr
    assert re.search("convene: cannot spawn: .*no-such-program", result.stderr)


OPEN_MPI = mpis.params(mpis.OPENMPI4, mpis.OPENMPI5)
QUICK = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", "UCX_MEM_EVENTS": "no",
         "UCX_LOG_LEVEL": "error"}


def spawned(mpi, count, *keys, **env):
    """The hosts that each list of keys gives, and what was said on standard error."""
    result = dynamic(mpi, 1, "keys", count, *keys, hosts="node0:4,node1:4,node2:4", **QUICK, **env)
    assert result.returncode == 0, result.stderr
    return result.stdout.replace("node", "").splitlines(), result.stderr


@pytest.mark.parametrize("mpi", mpis.SPAWNING)
def test_a_spawn_heeds_its_hostfile(mpi):
    slots = " slots=" if mpi.protocol == "pmix" else ":"
    Path("my hosts").write_bytes(f"\ufeffnode2{slots}2\r\n# rest\r\nnode1{slots}2\r\n".encode())
    assert spawned(mpi, 3, "hostfile=my hosts") == (["2 2 1"], "")


@pytest.mark.parametrize("mpi", ONE_OF_EACH_PROTOCOL)
@pytest.mark.parametrize("keys, cause", [
    ("hostfile=stranger", "elsewhere"), ("host=node1,elsewhere", "elsewhere"),
    ("hostfile=absent", "absent"), ("host=node2;hostfile=stranger", "the hostfile lacks")])
def test_a_host_that_cannot_be_used_is_an_error(mpi, keys, cause):
    Path("stranger").write_text("node1:4\nelsewhere\n")
    hosts, errors = spawned(mpi, 1, keys)
    assert hosts == ["refused"] and re.search(f"convene: cannot spawn: .*{cause}", errors)


@pytest.mark.parametrize("mpi", mpis.params(mpis.MPICH5, mpis.INTEL))
def test_the_keys_of_hydra(mpi):
    home = Path(mpi.build("mpi_dynamic.c")).parent
    assert spawned(mpi, 3, f"hosts=node2,node1:2;wdir=/;path=/nowhere:{home}", WORD="w") == (
        ["2:/:w 1:/:w 1:/:w"], "")
    assert spawned(mpi, 1, "host=node1;soft=1:4") == (
        ["1"], "convene: the spawn's info key 'soft' has no effect\n")


@pytest.mark.parametrize("mpi", OPEN_MPI)
def test_the_keys_of_open_mpi(mpi):
    expected = {"host=node2:2,node1:2;map_by=node;rank_by=node;bind_to=none": "2 1 2",
                "host=node2,node1;npernode=2": "2 2 1",
                "pernode=true;bind_to=core": "0 1 2",
                "add-host=node1;wdir=/;env=WORD=w;ompi_stdin_target=none": "1:/:w 1:/:w 1:/:w"}
    hosts, errors = spawned(mpi, 3, *expected)
    hosts[2] = " ".join(sorted(hosts[2].split()))
    assert hosts == list(expected.values()) and "convene" not in errors


@pytest.mark.parametrize("mpi", OPEN_MPI)
def test_the_keys_of_open_mpi_that_are_refused_by_name(mpi):
    keys = ["ompi_prefix=/opt", "ompi_preload_binary=true", "ompi_preload_files=a", "mapper=seq",
            "ompi_stdin_target=0", "map_by=node:nolocal", "rank_by=socket", "bind_to=board"]
    hosts, errors = spawned(mpi, 1, *keys)
    assert hosts == len(keys) * ["refused"]
    assert re.findall("cannot spawn: the info key '(.*?)'", errors) == [
        key.partition("=")[0] for key in keys]


@pytest.mark.peer("mpich5")
def test_the_daemon_goes_on_while_a_hostfile_is_slow_to_come():
    os.mkfifo("slow")
    job = Background("run", "-n", 1, "-H", HOST_LIST, mpis.MPICH5.build("mpi_dynamic.c"),
                     "keys", 1, "hostfile=slow", env=QUICK)

    def opened():
        try:
            return os.open("slow", os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None
    with open(wait_until(opened), "w") as writer:
        assert "mpi_dynamic" in succeeds(convene("ps"))
        writer.write("node2\n")
    assert (job.wait(), job.stdout) == (0, "node2\n")


@pytest.mark.parametrize("mpi", ONE_OF_EACH_PROTOCOL)
def test_the_universe_has_the_size_that_was_asked_for(mpi):
    result = execute(PREFIX / "bin/convene-mpiexec", "-usize", 37, "-n", 1,
                     mpi.build("mpi_dynamic.c"), "universe", env=QUICK)
    assert succeeds(result) == "37\n"
