"""Inside the allocations of a real Slurm, whose hosts claim four CPUs each."""
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

import mpis
from faults import environment_of, held_still, is_pending
from harness import (CONVENE, HOST_LIST, PYTHON, Background, convene, daemon_on, execute, pids_of,
                     processes, succeeds, wait_until)
from placing import MPIEXEC, WHERE, by_rank, refusal, script
from pools import await_log

pytestmark = pytest.mark.slurm

# Prints each signal that it gets, until it is killed or the file `leave` appears.
LISTENER = [PYTHON, "-Sc", """
import os, signal
watched = {signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready", flush=True)
while not os.path.exists("leave"):
    if got := signal.sigtimedwait(watched, 0.05):
        print(os.environ["CONVENE_RANK"], "got", signal.Signals(got.si_signo).name, flush=True)
"""]


@pytest.fixture(autouse=True)
def no_ssh_and_no_job_left(leaves_nothing_behind, monkeypatch):
    script("ssh", "echo ssh must not be used >&2; exit 255")
    monkeypatch.setenv("PATH", f"{os.getcwd()}:{os.environ['PATH']}")
    yield
    execute("scancel", "--me")
    wait_until(lambda: not succeeds(execute("squeue", "--noheader")), "the queue to empty")


def salloc(shape, *command, **options):
    return execute("salloc", "--quiet", *shape.split(), *command, **options)


class BatchJob:
    """`convene run` on two hosts, in a batch script that outlives signals and shows its status."""

    def __init__(self, *arguments, sbatch=(), replace_shell=False):
        command = shlex.join(map(str, [CONVENE, "run", *arguments]))
        text = f"trap : TERM USR2\n{'exec' if replace_shell else ''} {command}\necho status $?"
        self.id = succeeds(execute("sbatch", "--parsable", "-N2", "-o", "log", *sbatch,
                                   script("job", text))).strip()
        self.await_output("ready", 2)

    @property
    def output(self):
        return Path("log").read_text() if Path("log").exists() else ""

    def await_output(self, text, count=1, **options):
        wait_until(lambda: self.output.count(text) >= count, f"{count} of {text!r}", **options)

    def scancel(self, *options):
        succeeds(execute("scancel", *options, self.id))

    def signals(self):
        return sorted(re.findall(r"^(\d) got SIG(\w+)$", self.output, re.MULTILINE))

    def messages(self):
        return re.findall("^convene: (.*)", self.output, re.MULTILINE)


@pytest.mark.parametrize("shape, hosts", [("-N3 -n5", "0 0 0 1 2"), ("-N2 -n3 -c2", "0 0 1"),
                                          ("-w node2", "2")])
def test_hosts_and_task_counts_come_from_the_allocation(shape, hosts):
    output = succeeds(salloc(shape, CONVENE, "run", *WHERE))
    assert by_rank(output) == [f"node{number}" for number in hosts.split()]


def test_options_narrow_the_allocation():
    output = salloc("-N3 -n9", CONVENE, "run", "--exclude", "node0", "--ppn", 1, *WHERE)
    assert by_rank(succeeds(output)) == ["node1", "node2"]
    outside = salloc("-w node1", CONVENE, "run", "--launcher", "slurm", "-H", "node2", "true")
    assert "node2 is not in the Slurm allocation" in refusal(outside)


def test_a_heterogeneous_job_is_used_whole_or_in_part():
    where = shlex.join(WHERE)
    job = script("job", f"""{CONVENE} run {where} >whole || exit
        {CONVENE} run -H node2 {where} >part || exit
        {CONVENE} doctor >report""")
    succeeds(salloc("-w node1 -n2 : -w node0,node2 -N2 -n2 -c2", job))
    assert by_rank(Path("whole").read_text()) == ["node1", "node1", "node0", "node2"]
    assert by_rank(Path("part").read_text()) == ["node2"]


def test_a_deep_tree_starts_inside_another_step_whatever_the_users_defaults():
    output = salloc("-N3 -n3", "srun", "-N1", "-n1", "env", "SLURM_LABELIO=1",
                    "SLURM_MPI_TYPE=pmi2",
                    "SLURM_EXPORT_ENV=NONE", CONVENE, "run", "--fanout", 1, *WHERE)
    assert by_rank(succeeds(output)) == HOST_LIST.split(",")


def test_cpus_per_task_set_the_threads_unless_the_user_has():
    command = [CONVENE, "run", "printenv", "OMP_NUM_THREADS"]
    assert succeeds(salloc("-N2 -n2 -c3", *command)) == "3\n3\n"
    assert succeeds(salloc("-n1 -c3", *command, env={"OMP_NUM_THREADS": "7"})) == "7\n"


def test_tasks_that_fill_a_host_are_bound():
    host = {"HWLOC_SYNTHETIC": "package:1 core:4 pu:1"}
    command = [MPIEXEC, "--report-bindings", "true"]
    assert "rank 1: CPUs 2-3\n" in salloc("-N1 -n2 -c2", *command, env=host).stderr
    assert "rank 0: not bound" in salloc("-N1 -n1 -c2", *command, env=host).stderr


def test_a_task_that_fills_a_host_has_its_cpus_bound_but_not_its_memory():
    # A host of one CPU, which hwloc is told to take for this one.
    host = {"HWLOC_SYNTHETIC": "numa:1 core:1 pu:1", "HWLOC_THISSYSTEM": "1"}
    state = "grep Cpus_allowed_list /proc/self/status; cut -d' ' -f2 /proc/self/numa_maps | uniq"
    output = succeeds(salloc("-n1 -c1", CONVENE, "run", "sh", "-c", state, env=host))
    assert output.split() == ["Cpus_allowed_list:", "0", "default"]


@pytest.mark.parametrize("mpi", mpis.params(mpis.MPICH4, mpis.OPENMPI4, mpis.INTEL))
def test_mpi_runs_in_a_batch_job(mpi):
    job = script("job", f"{CONVENE} run {mpi.build('mpi_hello.c')}\necho status $?")
    succeeds(execute("sbatch", "--quiet", "-N3", "-n5", "-o", "log", job, env=mpi.env))
    wait_until(lambda: Path("log").exists() and "status" in Path("log").read_text(), "the job")
    assert sorted(Path("log").read_text().splitlines()) == [
        *(f"rank {rank} of 5 on node{host} with {1 if host else 3} local, program 0"
          for rank, host in enumerate([0, 0, 0, 1, 2])), "status 0"]


def test_a_failed_rank_is_still_the_cause():
    result = salloc("-N2", CONVENE, "run", "sh", "-c", "test $RANK = 0 && exec sleep 60; exit 3")
    assert result.returncode == 3 and result.stderr.startswith("convene: rank 1 on node1")


def test_srun_s_own_complaint_is_shown():
    stale = {"SLURM_JOB_ID": "999999", "SLURM_JOB_NODELIST": "node[1-2]"}
    assert "with srun: " in refusal(convene("run", "true", env=stale))


def test_scancel_is_reported_and_each_rank_gets_one_sigterm():
    job = BatchJob(*LISTENER)
    job.scancel()
    job.await_output("got SIGTERM", 2)
    job.await_output("convene: ")
    succeeds(convene("kill", "-s", "USR1"))  # it comes after any second SIGTERM
    job.await_output("got SIGUSR1", 2)
    Path("leave").touch()
    job.await_output("status 143")
    assert job.signals() == [("0", "TERM"), ("0", "USR1"), ("1", "TERM"), ("1", "USR1")]
    assert job.messages() == [f"Slurm job {job.id} was cancelled"]


def test_scancel_is_no_mere_signal_to_a_daemon_that_reads_its_sigcont_and_sigterm_at_once():
    job = BatchJob(*LISTENER)
    [daemon] = [pid for pid in pids_of("convened", host="node0")
                if "SLURM_STEP_ID" in environment_of(pid)]
    with held_still(daemon):
        job.scancel()
        wait_until(lambda: is_pending(daemon, signal.SIGTERM), "Slurm's SIGTERM")
    job.await_output("got SIGTERM", 2)
    Path("leave").touch()
    job.await_output("status 143")
    assert job.messages() == [f"Slurm job {job.id} was cancelled"]


def test_scancel_ends_a_pool_and_each_rank_gets_one_sigterm():
    job = succeeds(execute("sbatch", "--parsable", "-N2", "-o", "log", script("job", f"""
        trap : TERM; {CONVENE} up
        {shlex.join([CONVENE, "run", "--pool", "default", "--detach", "--name", "a", *LISTENER])}
        {CONVENE} run --pool default --detach --name queued true
        touch submitted; {CONVENE} wait --all"""))).strip()
    wait_until(Path("submitted").exists)
    await_log("a", "ready", 2)
    succeeds(execute("scancel", job))
    await_log("a", "got SIGTERM", 2)
    time.sleep(0.3)  # for a second one
    Path("leave").touch()
    assert [convene("wait", name).returncode for name in ("a", "queued")] == [143, 143]
    assert convene("logs", "a").stdout.count("got SIGTERM") == 2


def test_scancel_is_reported_under_salloc_when_it_kills_the_ranks():
    job = Background("--quiet", "-N2", script("job", f"""trap : HUP TERM
        {CONVENE} run sh -c 'echo ready; exec sleep 60'
        echo status $?"""), program="salloc")
    job.await_output("ready", 2)
    succeeds(execute("scancel", "--me"))
    job.wait()
    assert job.stdout.endswith("status 143\n")
    assert re.search(r"convene: Slurm job \d+ was cancelled", job.stderr)
    assert "rank" not in job.stderr


@pytest.mark.parametrize("options, name", [([], "USR1"), ([], "TERM"), (["--batch"], "USR1"),
                                           (["--full"], "USR2")])
def test_a_signal_reaches_each_rank_once_and_the_job_goes_on(options, name):
    job = BatchJob("--grace", 0, *LISTENER, replace_shell=options == ["--batch"])
    job.scancel(*options, "--signal", name)
    job.await_output(f"got SIG{name}", 2)
    # A later signal through the launcher shows that no copy of the first is still on its way.
    marker = "USR2" if name == "USR1" else "USR1"
    succeeds(convene("kill", "-s", marker))
    job.await_output(f"got SIG{marker}", 2)
    assert job.signals() == sorted((rank, each) for rank in "01" for each in (name, marker))
    if not options:
        job.await_output(f"convene: Slurm sent SIG{name} to the ranks")
    Path("leave").touch()


@pytest.mark.parametrize("victim, status", [("convene", 137), ("root", 125), ("node1", 125)])
def test_a_killed_process_leaves_nothing_in_the_allocation(victim, status):
    job = Background("--quiet", "-w", "node1,node2", script("job", f"""
        {CONVENE} run sh -c 'echo ready; exec sleep 60'
        echo status $?; read line"""), program="salloc", stdin=subprocess.PIPE)
    job.await_output("ready", 2)
    [launcher] = [pid for pid, name in processes().items() if name == "convene"]
    pids = {"convene": launcher, "root": daemon_on("node0"), "node1": daemon_on("node1")}
    os.kill(pids[victim], signal.SIGKILL)
    job.await_output(f"status {status}")
    wait_until(lambda: not {"srun", "convened", "convene-warden"} & set(processes().values()))
    job.process.communicate(b"\n")


def test_a_pool_spans_the_allocation():
    job = script("job", f"""{CONVENE} up >/dev/null || exit
        {CONVENE} run --pool default {shlex.join(WHERE)}
        {CONVENE} down >/dev/null""")
    assert by_rank(succeeds(salloc("-N2 -n5", job))) == ["node0"] * 4 + ["node1"]


def test_the_time_limit_is_reported():
    job = BatchJob("sh", "-c", "echo ready; exec sleep 600", sbatch=["--time=10"])
    # A limit that has passed. Slurm looks at limits every 30 s.
    succeeds(execute("scontrol", "update", f"JobId={job.id}", "EndTime=now+1"))
    job.await_output("status 143", timeout=120)
    # Slurm may send SIGTERM twice, the first before it shows that the job is ending.
    # The indented lines are the report of the last look, if there was time for one.
    [message] = [each for each in job.messages()
                 if each != "Slurm sent SIGTERM to the ranks" and not each.startswith(" ")]
    assert message.startswith(f"Slurm job {job.id} reached its time limit")
