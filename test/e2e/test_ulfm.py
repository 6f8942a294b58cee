"""Open MPI 5 goes on without the ranks and hosts that fail."""
import os
import signal

import pytest

import mpis
from harness import HOST_LIST, PREFIX, Background, daemon_on, execute, run

pytestmark = pytest.mark.peer("openmpi5")
MPI = mpis.OPENMPI5
# ULFM uses neither UCX nor OFI, which take seconds to load and to close.
QUICK = {"OMPI_MCA_btl": "self,sm,tcp", "UCX_MEM_EVENTS": "no"}


@pytest.fixture
def program():
    return MPI.build("mpi_ulfm.c")


def survivors(*ranks):
    return [f"rank {rank}: {len(ranks)} left, with sum {sum(ranks)}" for rank in ranks]


def results(output):
    return sorted(line for line in output.splitlines() if line.startswith("rank "))


@pytest.mark.parametrize("hosts, how, dead", [
    ("node0", "kill", [0]),
    ("node0", "barrier", [2]),
    (HOST_LIST, "barrier", [1]),
    (HOST_LIST, "send", [2]),
    (HOST_LIST, "exit", [3]),
    (HOST_LIST, "kill", [0, 3]),
], ids=lambda value: str(value).replace(" ", ""))
def test_survivors_shrink_and_finish(program, hosts, how, dead):
    result = run("-n", 4, "-H", hosts, "--ulfm", program, how, *dead, env=QUICK)
    assert result.returncode == 0, result.stderr
    assert results(result.stdout) == survivors(*sorted({0, 1, 2, 3} - set(dead)))
    assert result.stderr.count("was killed by SIGKILL") == (how != "exit") * len(dead)


@pytest.mark.parametrize("hosts", ["node0", HOST_LIST], ids=["one_host", "three_hosts"])
def test_finalize_waits_for_the_survivors_only(program, hosts):
    result = run("-n", 4, "-H", hosts, "--ulfm", program, "finalize", 1, env=QUICK)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("the last one enters\n") and len(results(result.stdout)) == 3


def test_a_lost_host(program):
    job = Background("run", "-H", HOST_LIST, "--ppn", 2, "--ulfm", program, "outside", env=QUICK)
    job.await_output("ready", 6)
    os.kill(daemon_on("node1"), signal.SIGKILL)
    assert job.wait() == 0, job.stderr
    assert results(job.stdout) == survivors(0, 1, 4, 5)
    assert "lost the daemon on node1" in job.stderr


@pytest.mark.parametrize("hosts, dead", [("node0", 3), (HOST_LIST, 1)],
                         ids=["a_child", "a_parent"])
def test_spawned_jobs_are_told(program, hosts, dead):
    result = run("-n", 2, "-H", hosts, "--ulfm", program, "spawn", dead, env=QUICK)
    assert result.returncode == 0, result.stderr
    assert results(result.stdout) == survivors(*sorted({0, 1, 2, 3} - {dead}))


def test_connected_jobs_are_told(program, pool):
    server = Background("run", "-n", 1, "--ulfm", program, "accept", 2, env=QUICK)
    server.await_output("published")
    client = run("-n", 2, "--ulfm", program, "connect", 2, env=QUICK)
    assert (server.wait(), client.returncode) == (0, 0), server.stderr + client.stderr
    assert results(server.stdout + client.stdout) == survivors(0, 1)


@pytest.mark.parametrize("hosts", ["node0", HOST_LIST], ids=["one_host", "three_hosts"])
def test_a_death_before_mpi_init_ends_the_job(program, hosts):
    result = run("-n", 3, "-H", hosts, "--ulfm", "sh", "-c",
                 f"[ $CONVENE_RANK = 1 ] && kill -KILL $$; exec {program} kill", env=QUICK)
    assert result.returncode != 0 and not result.stdout, result.stderr
    assert "was killed by SIGKILL" in result.stderr
    # Where no neighbour waits for it, Open MPI gets as far as to find it unreachable.
    assert ("MPI_Init cannot finish without rank 1" if hosts == "node0"
            else "aborted the job") in result.stderr


def test_the_flag_of_open_mpis_mpirun(program):
    result = execute(PREFIX / "bin/convene-mpiexec", "--with-ft", "ulfm", "--oversubscribe",
                     "-n", 3, program, "kill", 1, env=QUICK)
    assert result.returncode == 0, result.stderr
    assert results(result.stdout) == survivors(0, 2)
