"""What a pool's jobs share and do not share, and what a long queue costs."""
import json
import os
import re
import resource
import shutil
import signal
import socket
import struct
import subprocess
from pathlib import Path

import msgpack
import pytest

from harness import (CONVENE, HOST_LIST, HOSTS, PATIENCE, PYTHON, Background, convene, daemon_on,
                     execute, on, processes, run, succeeds, wait_until)
from pools import WAIT_FOR_GO, await_log, detach, status_of

FOUR_GPUS = ("-x", "CUDA_VISIBLE_DEVICES=0,1,2,3")
# Fails if another job has the same GPU meanwhile.
USE_GPU = ('d=$(hostname).$CUDA_VISIBLE_DEVICES; mkdir $d || exit 9; sleep 0.05; rmdir $d; '
           'echo $CUDA_VISIBLE_DEVICES')


def memory_of(*names):
    """The bytes that these processes have to themselves."""
    return sum(int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
               for pid, name in processes().items() if name in names) * 1024


def test_two_arrays_on_a_pool_never_share_a_gpu():
    succeeds(convene("up", "-H", "node0,node1", "--ppn", 8))
    sweeps = [Background("run", "--pool", "default", "--array", "1-20", "--gpus-per-rank", 1,
                         *FOUR_GPUS, "sh", "-c", USE_GPU) for _ in range(2)]
    statuses = [sweep.wait() for sweep in sweeps]
    succeeds(convene("down"))
    assert statuses == [0, 0], [sweep.stderr for sweep in sweeps]
    assert set((sweeps[0].stdout + sweeps[1].stdout).split()) <= set("0123")


def test_a_job_queues_for_gpus_though_slots_are_free(pool):
    gpus = ("-H", "node1", "-n", 1, "-x", "CUDA_VISIBLE_DEVICES=0,1", "--gpus-per-rank")
    first = detach(*gpus, 2, "sh", "-c", f"echo ready; {WAIT_FOR_GO}")
    await_log(first, "ready")
    second = detach(*gpus, 1, "printenv", "CUDA_VISIBLE_DEVICES")
    assert status_of(second)["state"] == "queued"
    refused = run("--detach", *gpus, 3, "true")
    assert refused.returncode == 125 and "can never fit" in refused.stderr
    Path("go").touch()
    assert succeeds(convene("attach", second)) == "0\n"


def test_a_pool_can_have_a_slot_for_each_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2")
    assert "3 slots on 1 host" in succeeds(convene("up", "--ppn", "gpu"))
    sweep = run("--pool", "default", "--array", "1-9", "sh", "-c", USE_GPU)
    whole = run("--pool", "default", "--ppn", "gpu", "printenv", "CUDA_VISIBLE_DEVICES")
    succeeds(convene("down"))
    assert set(succeeds(sweep).split()) <= set("012")
    assert succeeds(whole).split() == ["0,1,2"] * 3


def test_a_dry_run_shows_where_an_idle_pool_would_put_the_job(pool):
    detach("sleep", 600)
    assert succeeds(run("--dry-run", "-n", 3, "--exclude", "node0", "true")) == (
        "node1: ranks 0-1\nnode2: rank 2\n")


def test_jobs_at_once_have_their_own_ports_and_their_share_of_the_cpus():
    job = Background("run", "-H", "node0:128", "--array", "1-128", "sh", "-c",
                     "echo $MASTER_PORT $OMP_NUM_THREADS; exec sleep 600")
    job.await_output("\n", 128)
    job.process.terminate()
    job.wait()
    ports, threads = zip(*map(str.split, job.stdout.splitlines()))
    assert len(set(ports)) == 128
    assert set(threads) == {str(max(len(os.sched_getaffinity(0)) // 128, 1))}


def test_a_large_array_keeps_its_outcome_and_leaves_the_history_to_others(pool):
    succeeds(run("--name", "earlier", "-n", 1, "true"))
    sweep = execute("env", "-i", f"XDG_STATE_HOME={os.environ['XDG_STATE_HOME']}", CONVENE, "run",
                    "--pool", "default", "--name", "sweep", "--array", "1-4000", "/bin/sh", "-c",
                    "exit $((CONVENE_ARRAY_INDEX == 5 ? 7 : 0))", timeout=5 * PATIENCE)
    succeeds(convene("down"))
    assert sweep.returncode == convene("wait", "sweep").returncode == 7
    assert status_of("sweep")["array"] == {"jobs": 4000, "running": 0, "succeeded": 3999,
                                           "failed": 1}
    assert [job["name"] for job in json.loads(succeeds(convene("ps", "-a", "--json")))] == [
        "earlier", "sweep", "sweep"]


def test_waiting_for_all_covers_an_array_and_restarts_that_are_not_detached(pool):
    sweep = Background("run", "--array", "1-200", "sh", "-c",
                       f"echo ready; {WAIT_FOR_GO}; [ $CONVENE_ARRAY_INDEX != 200 ] || exit 8")
    sweep.await_output("ready", 6)
    waiter = Background("wait", "--all")
    wait_until(lambda: len(controls()) == 4, "the waiter to connect")
    Path("go").touch()
    assert (waiter.wait(), sweep.wait()) == (8, 8)

    retried = Background("run", "-n", 1, "--max-restarts", 1, "sh", "-c",
                         "echo ready; until [ -e again ]; do sleep 0.02; done; "
                         "[ $CONVENE_ATTEMPT = 1 ]")
    retried.await_output("ready")
    waiter = Background("wait", "--all")
    wait_until(lambda: len(controls()) == 4, "the waiter to connect")
    Path("again").touch()
    assert (waiter.wait(), retried.wait()) == (0, 0)


def controls():
    """The control connections on node0: the recorder's, this command's, and any others."""
    peers = json.loads(succeeds(convene("peers", "--json")))[0]["peers"]
    return [peer for peer in peers if peer["state"] == "control"]


class Client:
    """Speaks the control protocol, since a command for each of many submissions is slow."""

    def __init__(self, version=2):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(next(Path("/dev/shm").glob("convene-*/socket"))))
        self.reader = self.socket.makefile("rb")
        self.welcome = self.call(1, {"version": version, "role": 1})

    def call(self, kind, message):
        payload = msgpack.packb(message)
        self.socket.sendall(struct.pack("<4sBBHIII", b"CNVN", 1, 1 if kind == 1 else 2, kind, 0, 1,
                                        len(payload)) + payload)
        while True:
            *_, got, _, _, length = struct.unpack("<4sBBHIII", self.reader.read(20))
            reply = msgpack.unpackb(self.reader.read(length))
            if got == kind:
                return reply


def test_queued_jobs_take_no_process_no_descriptor_and_little_memory(monkeypatch):
    succeeds(convene("up", "--ppn", 1, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_NOFILE, (1024, 1024))))
    monkeypatch.setenv("CONVENE_POOL", "default")
    running = detach("sh", "-c", "echo ready; exec sleep 600")
    await_log(running, "ready")
    before = processes()
    client = Client()
    shared = [f"VARIABLE_{number}={'x' * 100}" for number in range(100)]

    def submit(number):
        spec = {"programs": [{"argv": ["./simulate", "--seed", str(number)]}],
                "env": [*shared, f"SEED={number}"], "directory": os.getcwd()}
        return client.call(35, {"spec": spec, "detached": True, "instructions": b"\x80"})["error"]

    assert [error for error in map(submit, range(10000)) if error] == []
    assert processes() == before
    assert memory_of("convened", "convene-warden", "convene-recorde") < 50e6
    shared = []
    assert [error for error in map(submit, range(6383)) if error] == []
    refused = run("--detach", "true")
    assert refused.returncode == 125 and "16384 jobs queued or running" in refused.stderr
    assert status_of(running)["state"] == "running"
    succeeds(convene("down"))
    assert convene("wait", running).returncode == 143


def test_a_client_of_another_version_is_told_so(pool):
    assert "another version of convene" in Client(version=1).welcome["message"]


def test_a_daemon_of_another_version_is_named_as_such():
    directory = Path(f"/dev/shm/convene-{os.geteuid()}-oldtree1-0-00")
    directory.mkdir()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(directory / "socket"))
        listener.listen()
        command = Background("status")
        payload = msgpack.packb({"status": 0, "version": 1})
        connection = listener.accept()[0]
        connection.sendall(struct.pack("<4sBBHIII", b"CNVN", 1, 1, 1, 0, 0, len(payload)) + payload)
        assert command.wait() == 125
    shutil.rmtree(directory)
    assert "oldtree1: its daemons are of another version" in command.stderr


def test_an_array_whose_reader_has_stalled_takes_flat_memory():
    reader, writer = os.pipe()
    sweep = subprocess.Popen([CONVENE, "run", "-H", "node0:200", "--array", "1-1000", "sh", "-c",
                              "touch $CONVENE_ARRAY_INDEX.ran; exec yes"], stdout=writer,
                             stderr=subprocess.DEVNULL)

    def ranks_are_blocked():
        ranks = [pid for pid, name in processes().items() if name == "yes"]
        waiting = [pid for pid in ranks if ") S " in Path(f"/proc/{pid}/stat").read_text()]
        return ranks and waiting == ranks and len(ranks) == len(os.listdir())
    wait_until(lambda: ranks_are_blocked() and succeeds(convene("ps")) and ranks_are_blocked())
    memory = memory_of("convene", "convened")
    os.close(reader)
    os.close(writer)
    assert sweep.wait(PATIENCE) == 141 and memory < 200e6


def test_a_job_that_a_pools_job_runs_gets_its_parents_slots(pool):
    inner = f"hostname; {CONVENE} run hostname; {CONVENE} run -n 3 true"
    result = run("--array", "1-12", "--label", "sh", "-c", inner)
    hosts = {}
    for line in succeeds(result).splitlines():
        hosts.setdefault(line.split()[0], []).append(line.split()[1])
    assert len(hosts) == 12 and all(first == second for first, second in hosts.values())


def test_a_host_that_was_set_aside_is_tried_again(pool):
    succeeds(on("node2", "mkdir", "/run/later"))
    job = Background("run", "-H", "node1,node2", "--array", "1-100000", "--wdir", "/run/later",
                     "sh", "-c", "hostname; sleep 0.05")
    wait_until(lambda: "node1 is set aside" in job.stderr)
    succeeds(on("node1", "mkdir", "/run/later"))
    wait_until(lambda: "node1" in job.stdout)
    job.signal(signal.SIGINT)
    assert job.wait() == 130 and "index" not in job.stderr


def test_a_host_is_not_tried_again_with_jobs_that_cannot_move(pool):
    for host in "node0", "node2":
        succeeds(on(host, "mkdir", "/run/pairs"))
    result = run("--array", "1-8", "-n", 4, "--ppn", 2, "--wdir", "/run/pairs", "sleep", 0.3)
    assert "1 of 8 jobs failed" in result.stderr


def test_a_host_is_not_tried_again_with_jobs_of_two_programs(pool):
    succeeds(on("node2", "mkdir", "/run/couples"))
    half = ("-n", 1, "--wdir", "/run/couples", "sleep", 0.3)
    result = run("-H", "node1,node2", "--array", "1-8", *half, ":", *half)
    assert "1 of 8 jobs failed" in result.stderr


def test_ps_gives_the_index_of_each_job_of_an_array(pool):
    array = detach("--array", "96-97", "sh", "-c", WAIT_FOR_GO)
    wait_until(lambda: re.findall(r"index (\d+)", convene("ps").stdout) == ["96", "97"])
    Path("go").touch()
    succeeds(convene("wait", array))


def test_a_host_that_lacks_the_directory_is_set_aside(pool):
    for host in "node0", "node2":
        succeeds(on(host, "mkdir", "/run/work"))
    result = run("--array", "1-600", "--wdir", "/run/work", "hostname")
    single = run("-n", 1, "-H", "node1,node2", "--wdir", "/run/work", "cat", input="typed")
    typo = run("--array", "1-3", "./typo")
    for host in "node0", "node2":
        succeeds(on(host, "rmdir", "/run/work"))
    assert (result.returncode, len(result.stdout.split())) == (0, 600), result.stderr
    assert result.stderr.count("node1 is set aside") == 1 and "/run/work" in result.stderr
    assert (single.returncode, single.stdout) == (0, "typed")
    assert typo.returncode == 127 and "set aside" not in typo.stderr
    assert "3 of 3 jobs failed" in typo.stderr


def test_the_submitters_display_stays_on_its_host(pool):
    result = on("node2", CONVENE, "run", "--ppn", 1, "sh", "-c",
                "echo $(hostname) ${DISPLAY-none} ${KRB5CCNAME-none}",
                env={"DISPLAY": ":7", "KRB5CCNAME": "FILE:/tmp/ticket"})
    assert sorted(succeeds(result).splitlines()) == [
        "node0 none none", "node1 none none", "node2 :7 FILE:/tmp/ticket"]


def test_spawned_jobs_keep_to_their_parents_exclusions(pool):
    script = r"""
        printf '%s\n' 'cmd=init pmi_version=1 pmi_subversion=1' >&$PMI_FD; read -r _ <&$PMI_FD
        printf '%s\n' mcmd=spawn nprocs=6 execname=hostname totspawns=1 spawnssofar=1 argcnt=0 \
            preput_num=0 info_num=0 endcmd >&$PMI_FD; read -r _ <&$PMI_FD"""
    result = run("-n", 1, "--exclude", "node1", "bash", "-c", script)
    hosts = succeeds(result).split()
    assert len(hosts) == 6 and set(hosts) == {"node0", "node2"}


def test_a_pool_outlives_its_run_directories(pool):
    job = detach("--ppn", 1, "sh", "-c", f"echo ready; {WAIT_FOR_GO}")
    await_log(job, "ready", 3)
    daemons = [daemon_on(host) for host in HOSTS]
    for host in HOSTS:
        on(host, "sh", "-c", "rm -rf /dev/shm/convene-*")
    assert status_of(job)["state"] == "running"
    assert len(succeeds(run("--ppn", 1, "sh", "-c", 'ls "$CONVENE_SOCKET"')).split()) == 3
    Path("go").touch()
    succeeds(on("node2", CONVENE, "wait", job))
    assert [daemon_on(host) for host in HOSTS] == daemons


@pytest.mark.quick
def test_a_query_during_a_teardown_gets_a_plain_answer():
    jobs = Background("-c", f"for i in $(seq 40); do {CONVENE} run -H {HOST_LIST} --name brief "
                      "true; done", program="sh")
    complaints = set()
    while jobs.process.poll() is None:
        for command in "status", "why", "wait":
            complaints.add(convene(command, "brief").stderr)
    assert [text for text in complaints if text and "there is no job" not in text] == []


def test_a_launcher_of_ones_own_can_run_a_job():
    """It follows "Starting a tree" in docs/internals/daemon.md."""
    result = execute(PYTHON, Path(__file__).parent / "programs/own_launcher.py",
                     Path(CONVENE).with_name("convened"))
    output, cause = succeeds(result).split("cause: ")
    assert sorted(output.split()) == ["node0", "node1"]
    assert cause.startswith("rank_failed 3 rank 1 on node1 (pid ")


def test_two_names_of_one_host_do_not_double_its_slots(pool):
    assert "can never fit" in run("-H", "node0,localhost", "-n", 4, "true").stderr


def test_a_job_that_is_refused_for_its_gpus_is_told_what_went_wrong(pool):
    result = run("-n", 1, "--gpus-per-rank", 1, "true", env={"HWLOC_XMLFILE": "/nonexistent"})
    assert "can never fit" in result.stderr and "cannot read HWLOC_XMLFILE" in result.stderr


def test_what_a_rank_submits_is_not_confined_to_that_ranks_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
    succeeds(convene("up", "--ppn", "gpu"))
    inner = (CONVENE, "run", "--pool", "default", "-n", 2, "printenv", "CUDA_VISIBLE_DEVICES")
    result = run("--pool", "default", "-n", 1, *inner)
    succeeds(convene("down"))
    assert sorted(succeeds(result).split()) == ["1", "2"]
