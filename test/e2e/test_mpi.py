"""Six MPI libraries, each started with no flag."""
from pathlib import Path

import pytest

import mpis
from harness import HOST_LIST, PEERS, execute, run, succeeds


def lines(result):
    return sorted(succeeds(result).splitlines())


@pytest.mark.parametrize("mpi", mpis.ALL)
def test_one_host_behind_a_wrapper_and_with_two_programs(mpi):
    hello = mpi.build("mpi_hello.c")
    result = run("-n", 1, hello, ":", "-n", 2, "sh", "-c", '"$0"; exit $?', hello, env=mpi.env)
    assert lines(result) == [f"rank {rank} of 3 on node0 with 3 local, program {min(rank, 1)}"
                             for rank in range(3)]


@pytest.mark.parametrize("mpi", mpis.ALL)
def test_three_hosts_of_uneven_size(mpi):
    result = run("-H", "node2:2,node0:1,node1:2", mpi.build("mpi_hello.c"), env=mpi.env)
    places = [("node2", 2), ("node2", 2), ("node0", 1), ("node1", 2), ("node1", 2)]
    assert lines(result) == [f"rank {rank} of 5 on {host} with {local} local, program 0"
                             for rank, (host, local) in enumerate(places)]


@pytest.mark.parametrize("hosts", ["node0", HOST_LIST])
@pytest.mark.parametrize("mpi", mpis.ALL)
def test_abort_gives_its_code(mpi, hosts):
    result = run("-n", 3, "-H", hosts, mpi.build("mpi_hello.c"), "abort", 2, 7, env=mpi.env)
    assert result.returncode == 7, result.stderr
    assert f"convene: rank 2 on {hosts[-5:]}" in result.stderr


@pytest.mark.parametrize("mpi", mpis.DEBIAN)
def test_ranks_dealt_round_robin_know_who_shares_their_host(mpi):
    result = run("-n", 4, "-H", HOST_LIST, "--map-by", "node", mpi.build("mpi_hello.c"),
                 env=mpi.env)
    assert lines(result) == [
        f"rank {rank} of 4 on node{rank % 3} with {1 if rank % 3 else 2} local, program 0"
        for rank in range(4)]


@pytest.mark.parametrize("mpi", mpis.ALL)
def test_a_script_runs_one_program_after_another(mpi):
    result = run("-n", 6, "-H", HOST_LIST, "sh", "-c", '"$0" && "$0"', mpi.build("mpi_hello.c"),
                 env=mpi.env)
    assert lines(result) == [f"rank {rank} of 6 on node{rank // 2} with 2 local, program 0"
                             for rank in range(6) for _ in range(2)]


@pytest.mark.parametrize("size, first_line", [(1, "#!/bin/sh"), (2, "#! /usr/bin/env bash")])
def test_so_does_a_script_that_only_its_first_line_gives_away(size, first_line):
    Path("job").write_text(f'{first_line}\n"$1" && "$1"\n')
    Path("job").chmod(0o755)
    result = run("-n", size, "./job", mpis.MPICH4.build("mpi_hello.c"), env=mpis.MPICH4.env)
    assert lines(result) == sorted(2 * [f"rank {rank} of {size} on node0 with {size} local, "
                                        "program 0" for rank in range(size)])


@pytest.mark.parametrize("mpi", mpis.params(mpis.OPENMPI4, mpis.OPENMPI5))
def test_open_mpi_says_why_it_gave_up(mpi):
    result = run("-n", 1, mpi.build("mpi_bad_send.c"), env=mpi.env)
    assert result.returncode == 6
    assert "MPI_ERR_RANK: invalid rank" in result.stderr


# The transports that this leaves out only cost time. beside_world is last: MPI_Init comes once.
SESSION_CASES = ["plain", "again", "nested", "sets", "self", "inter", "grid", "without_one",
                 "beside_world"]
SESSION_ENV = {"EXPECTED_SIZE": "4", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,sm,tcp",
               "UCX_MEM_EVENTS": "no"}


def cases_passed(result):
    """Open MPI's TCP transport can fail as it is taken down, if the peer was quicker."""
    assert result.returncode == 0 or "error occurred in Socket closed" in result.stderr, (
        result.stderr)
    return result.stdout.split()[::2]


@pytest.mark.peer("openmpi5")
@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$0" "$@"; exit $?']], ids=["", "wrapped"])
@pytest.mark.parametrize("hosts", ["node0:4", "node0:2,node1:1,node2:1"])
def test_sessions_of_open_mpi_5(hosts, wrapper):
    result = run("-H", hosts, *wrapper, mpis.OPENMPI5.build("mpi_session.c"), *SESSION_CASES,
                 env={**SESSION_ENV, "HOLD": "1"} if "," in hosts else SESSION_ENV)
    assert cases_passed(result) == SESSION_CASES


@pytest.mark.peer("openmpi5")
def test_the_same_sessions_work_under_its_own_launcher():
    result = execute(PEERS / "openmpi5/bin/mpirun", "--allow-run-as-root", "--oversubscribe",
                     "-n", 4, mpis.OPENMPI5.build("mpi_session.c"), *SESSION_CASES, env=SESSION_ENV)
    assert cases_passed(result) == SESSION_CASES


@pytest.mark.peer("openmpi5")
def test_sessions_with_default_transports_and_where_a_shared_store_is_offered():
    program = mpis.OPENMPI5.build("mpi_session.c")
    result = run("-H", "node0:1,node1:1", program, "plain", env={"EXPECTED_SIZE": "2"})
    assert cases_passed(result) == ["plain"]
    result = run("-H", "node0:16,node1:2", program, "grid",
                 env={**SESSION_ENV, "EXPECTED_SIZE": "18"})
    assert cases_passed(result) == ["grid"]
