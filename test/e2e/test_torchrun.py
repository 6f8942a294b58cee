"""convene-torchrun. test_same_as_torchrun.py runs lines under the real torchrun too."""
import os
import re
import signal
from pathlib import Path

import pytest

from harness import PEERS, PREFIX, Background, execute, succeeds
from placing import gpu_server, refusal, script

TORCHRUN = PREFIX / "bin/convene-torchrun"


def torchrun(line, *more, **options):
    return execute(TORCHRUN, *line.split(), *more, **options)


def ranks_say(line, command, **options):
    return sorted(succeeds(torchrun(line, "--no-python", "sh", "-c", command, **options))
                  .splitlines())


@pytest.mark.peer("torch")
def test_every_flag_of_the_real_torchrun_is_known():
    [source] = PEERS.glob("torch/lib/python3.1[0-9]/site-packages/torch/distributed/run.py")
    flags = re.findall(r'^        "(--?[a-z_-]+)",$', source.read_text(), re.M)
    assert len(flags) > 50
    for flag in flags:
        assert "unknown option" not in refusal(torchrun(flag)), flag


@pytest.mark.quick
def test_a_mistake_is_named():
    for line, says in [
            ("", "no script"), ("--nproc-per-nodes 2 a.py", "did you mean --nproc-per-node?"),
            ("--rdzv x a.py", "could be --rdzv-endpoint or"), ("--nnodes", "needs a value"),
            ("--nnodes 3:2 a.py", "such as 2:4"), ("--nproc 0 a.py", "from 1 to"),
            ("--nnodes 2 a.py", "no place to meet"), ("--nnodes 2 --standalone a.py", "one host"),
            ("--rdzv_backend etcd a.py", "--rdzv-backend c10d"), ("-m --no_python a", "cannot go"),
            ("--numa_binding node a.py", "--bind-to numa"), ("-r 4 a.py", "0 to 3"),
            ("-t 1,0:2 a.py", "0 to 3"), ("--local-ranks-filter a a.py", "such as 0,1"),
            ("--signals-to-handle SIGKILL a.py", "SIGKILL"), ("a.py ${local_rank}", "LOCAL_RANK"),
            ("--nnodes 2 --rdzv-endpoint a,b a.py", "'a,b', which is no name"),
            ("--rdzv-endpoint [::1 a.py", "not '[::1'"),
            ("--rdzv-endpoint a:b a.py", "HOST:PORT")]:
        assert says in refusal(torchrun(line)), line
    assert "PET_STANDALONE takes" in refusal(torchrun("a.py", env={"PET_STANDALONE": "yes"}))
    assert "PET_EVENT_LOG_HANDLER" in refusal(torchrun("a.py", env={"PET_EVENT_LOG_HANDLER": "x"}))


def test_the_python_is_the_one_that_torchrun_would_use():
    for folder in ("link", "first", "venv"):
        Path(folder).mkdir()
        script(f"{folder}/python3", f'echo {folder} "$@"')
    os.rename("link/python3", "link/other")
    Path("link/torchrun").symlink_to(TORCHRUN)
    here = os.getcwd()

    def started(*words, **env):
        path = f"{here}/link:{here}/first:{here}/venv"
        return succeeds(execute("link/torchrun", *words, env={"PATH": path, **env}))

    assert started("a.py", "--nnodes", "2") == "first -u a.py --nnodes 2\n"
    Path("venv/torchrun").write_text(f"#!{here}/venv/python3\n")
    Path("venv/torchrun").chmod(0o755)
    assert started("-m", "a") == "venv -u -m a\n"
    assert started("--run-path", "--no-python", "/a.py", PYTHON_EXEC="other") == "link -u /a.py\n"


def test_ranks_for_each_device():
    gpus = gpu_server([0, 1])
    show = "echo $RANK $LOCAL_RANK $CUDA_VISIBLE_DEVICES"
    assert ranks_say("--nproc-per-node gpu", show, env=gpus) == ["0 0", "1 1"]
    assert ranks_say("--nproc-per-node 2 --virtual-local-rank", show, env=gpus) == [
        "0 0 0", "1 0 1"]
    for word in ("cpu", "auto"):
        assert len(ranks_say(f"--nproc-per-node {word}", show)) == len(os.sched_getaffinity(0))


def test_each_attempt_has_its_own_files():
    result = torchrun("--max-restarts 1 --log-dir 100% --rdzv-id a -r 3 --no-python sh -c",
                      "echo try $TORCHELASTIC_RESTART_COUNT >&2; exit 3")
    assert result.returncode == 3 and "try 1" in result.stderr
    assert {path.parts[2]: path.read_text() for path in Path().glob("100%/a_*/*/0/stderr.log")} == {
        "attempt_0": "try 0\n", "attempt_1": "try 1\n"}


def test_output_that_is_filtered_out_does_not_hold_a_rank_up():
    assert ranks_say("--nproc-per-node 2 --local-ranks-filter 0",
                     "[ $RANK = 0 ] || head -c 30000000 /dev/zero; echo $RANK") == ["0"]


@pytest.fixture
def allocation():
    Path("nodes").write_text("node0\nnode1\nnode2\n")
    return {"PBS_JOBID": "1", "PBS_NODEFILE": os.path.abspath("nodes")}


@pytest.mark.parametrize("nodes, count", [("1", 1), ("2", 2), ("2:8", 3)])
def test_in_an_allocation_one_command_starts_all_hosts(allocation, nodes, count):
    assert ranks_say(f"--nnodes {nodes} --nproc-per-node 2", "echo $RANK $(hostname)",
                     env=allocation) == [f"{rank} node{rank // 2}" for rank in range(2 * count)]


def test_an_allocation_that_is_too_small_is_refused(allocation):
    assert "the allocation has 3" in refusal(torchrun("--nnodes 4:8 a.py", env=allocation))


@pytest.fixture
def secret(monkeypatch):
    """Made as the message for a missing one says."""
    monkeypatch.setenv("XDG_CONFIG_HOME", os.path.abspath("my config"))
    advice = refusal(torchrun("--nnodes 2 --node-rank 1 a.py")).splitlines()[1]
    succeeds(execute("sh", "-c", advice.removeprefix("convene:")))


def copy_on(host, line, command):
    holder = Path(f"/mnt/{host}.pid").read_text().strip()
    return Background("-t", holder, "-n", "-u", "-i", "-m", f"--wdns={os.getcwd()}", TORCHRUN,
                      *line.split(), "--no-python", "sh", "-c", command, program="nsenter")


def test_with_c10d_the_endpoint_leads_and_a_range_starts_with_those_who_came(secret):
    line = ("--nnodes 2:3 --rdzv-backend c10d --rdzv-endpoint node1 --log-dir logs --tee 1 "
            "--rdzv-conf last_call_timeout=1,other=1")
    copies = [copy_on(host, line, "echo $RANK/$WORLD_SIZE $(hostname)")
              for host in ("node0", "node1")]
    assert [copy.wait() for copy in copies] == [0, 0], copies[1].stderr
    assert sorted(copies[1].stdout.splitlines()) == ["[default0]:0/2 node1", "[default0]:1/2 node0"]
    assert len(os.listdir("logs")) == 1


def test_two_jobs_at_one_endpoint_do_not_merge(secret):
    line = "--nnodes 2 --rdzv-backend c10d --rdzv-endpoint node0 --rdzv-id"
    first = copy_on("node0", f"{line} a", "true")
    other = copy_on("node1", f"{line} b", "true")
    assert other.wait() == 125 and "its --rdzv-id is 'b', but the job there has 'a'" in other.stderr
    assert (copy_on("node1", f"{line} a", "true").wait(), first.wait()) == (0, 0)


def test_the_sites_port_range_counts():
    assert "$MPIEXEC_PORT_RANGE" in refusal(torchrun("a.py", env={"MPIEXEC_PORT_RANGE": "many"}))


def test_a_range_shrinks_when_a_host_leaves(secret):
    line = "--nnodes 1:2 --rdzv-backend c10d --rdzv-endpoint node0:29555 --max-restarts 1"
    first, second = (copy_on(host, line, "echo size $WORLD_SIZE; [ $WORLD_SIZE = 1 ] || sleep 600")
                     for host in ("node0", "node1"))
    first.await_output("size 2", 2)
    second.signal(signal.SIGTERM)
    assert (second.wait(), first.wait()) == (143, 0) and first.stdout.endswith("size 1\n")


def test_the_wait_for_other_hosts_has_a_limit(secret):
    line = "--nnodes 3 --master-addr node0 --rdzv-conf"
    assert "indices 1-2 did not come to node0:29500" in refusal(torchrun(line, "timeout=1", "a.py"))
    for conf, says in [("timeout", "KEY=VALUE"), ("timeout=0", "above 0"),
                       ("store_type=file", "cannot honour")]:
        assert says in refusal(torchrun(line, conf, "a.py"))


@pytest.mark.slurm
def test_in_slurm_with_and_without_srun(secret):
    line = f"{TORCHRUN} --nnodes 2 --nproc-per-node 2"
    show = "--no-python sh -c 'echo $RANK $(hostname)'"
    meet = "--rdzv-backend c10d --rdzv-endpoint node0"
    result = execute("salloc", "-Q", "-w", "node0,node1", "sh", "-c",
                     f"{line} {show} && srun {line} {meet} {show} && ! srun {line} {show}")
    assert result.returncode == 0 and "leave out srun" in result.stderr, result.stderr
    assert sorted(result.stdout.splitlines()) == [
        f"{rank} node{rank // 2}" for rank in range(4) for _ in range(2)]
