"""MPI's spawn, names and ports, across hosts."""
import re

import pytest

import mpis
from harness import HOST_LIST, run, succeeds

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
