"""MPI programs that never find convene, or are killed. conftest.py fails a test that leaks."""
import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

import harness
import mpis
from harness import HOST_LIST, Background, run, succeeds, wait_until

WITH_LASTING_SEGMENTS = mpis.params(mpis.MPICH5, mpis.OPENMPI4, mpis.OPENMPI5)


def segments():
    return {path for path in harness.shared_memory() if not path.name.startswith("convene-")}


def start_waiting(mpi):
    job = Background("run", "-H", "node0:2,node1:2", mpi.build("mpi_hello.c"), "wait", env=mpi.env)
    job.await_output("local", 4)
    return job


@pytest.mark.parametrize("mpi, names", [(mpis.MPICH4, ["PMI_FD", "PMI_RANK", "PMI_SIZE"]),
                                        (mpis.OPENMPI4, ["OMPI_MCA_schizo"])], ids=["pmi", "pmix"])
def test_singletons_are_named(mpi, names):
    unset = [word for name in names for word in ("--unset", name)]
    result = run("-n", 2, *unset, mpi.build("mpi_hello.c"),
                 env={"OMPI_MCA_ess_singleton_isolated": "1"})
    assert result.returncode == 0 and result.stdout.count("rank 0 of 1") == 2
    assert "no rank contacted convene" in result.stderr and "--unset" in result.stderr
    assert ("MPICH" if mpi.protocol == "pmi1" else "Open MPI") in result.stderr


def test_singletons_behind_a_wrapper_are_named():
    # The daemon samples the processes, so the program lasts for most of the job.
    wrapper = 'env -i "$0" wait >out.$PMI_RANK & until [ -s out.$PMI_RANK ]; do sleep 0.02; done; '
    wrapper += "sleep 1; kill $!"
    result = run("-H", "node1:1,node2:1", "sh", "-c", wrapper, mpis.MPICH4.build("mpi_hello.c"))
    assert result.returncode == 0
    assert "no rank contacted convene" in result.stderr and "a wrapper" in result.stderr


def test_one_rank_or_a_mere_mention_of_an_mpi_program_draws_no_notice():
    hello = mpis.MPICH4.build("mpi_hello.c")
    assert "rank 0 of 1" in succeeds(run("-n", 1, "env", "-i", hello))
    succeeds(run("-n", 2, "cksum", hello))


@pytest.mark.parametrize("mpi", mpis.ALL)
def test_a_rank_that_never_joins_ends_the_job_and_its_segments(mpi):
    result = run("-n", 2, mpi.build("mpi_hello.c"), ":", "-n", 1, "true", env=mpi.env)
    assert result.returncode == 125
    assert "convene: rank 2 on node0" in result.stderr and "before joining" in result.stderr


@pytest.mark.parametrize("victims", ["daemon", "everything"])
@pytest.mark.parametrize("mpi", WITH_LASTING_SEGMENTS)
def test_segments_go_however_the_job_is_killed(mpi, victims):
    job = start_waiting(mpi)
    assert segments()
    if victims == "daemon":
        os.kill(harness.daemon_on("node1"), signal.SIGKILL)
    else:
        own = [pid for pid, name in harness.processes().items() if name.startswith("convene")]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in own:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        wait_until(lambda: "mpi_hello" not in harness.processes().values(), "the ranks' end")
        succeeds(run("-H", HOST_LIST, "true"))
    assert job.wait() != 0
    wait_until(lambda: not segments(), "the segments to go")


@pytest.mark.peer("mpich5")
def test_no_segment_stays_when_a_full_dev_shm_kills_the_job():
    result = harness.execute("unshare", "--mount", "sh", "-c", """
        mount -t tmpfs -o size=64k none /dev/shm || exit
        cat /dev/zero >/dev/shm/filler
        "$@" >&2; echo status $?; ls /dev/shm""", "-",
                             harness.CONVENE, "run", "-n", 2, mpis.MPICH5.build("mpi_hello.c"))
    assert re.fullmatch(r"status [1-9]\d*\nfiller\n", result.stdout), result.stderr
    assert "convene: rank" in result.stderr


@pytest.mark.parametrize("mpi", mpis.params(mpis.MPICH5, mpis.OPENMPI4))
def test_the_files_of_other_jobs_and_of_the_user_stay(mpi):
    bystander = start_waiting(mpi)
    theirs = segments()
    job = start_waiting(mpi)
    users = [Path("/dev/shm", name) for name in
             ("mpich_shm_1234abcd_0", "mpich_shar_tmpAbCdEf", "vader_segment.node0.0.1234abcd.0")]
    for path in users:
        path.touch()
    job.signal(signal.SIGKILL)
    job.wait()
    wait_until(lambda: len(segments()) <= len(theirs) + len(users), "the job's segments to go")
    assert theirs <= segments()
    for path in users:
        path.unlink()
    bystander.signal(signal.SIGTERM)
    bystander.wait()
