"""Looking at a job from a host that has none of its daemons, such as a login node."""
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import CONVENE, PATIENCE, Background, convene, execute, on, run, succeeds, wait_until
from pools import WAIT_FOR_GO


def registry():
    return Path(os.environ["XDG_STATE_HOME"], "convene/trees")


def start_on_node1(*words):
    holder = Path("/mnt/node1.pid").read_text().strip()
    return Background("-t", holder, "-n", "-u", "-i", "-m", f"--wdns={os.getcwd()}", CONVENE,
                      *words, program="nsenter")


def listed():
    return json.loads(succeeds(convene("ps", "--json")))


def look_at(word):
    """Every command that only looks, on a job of two sleeping ranks on node1 and node2."""
    wait_until(lambda: [job["state"] for job in listed()] == ["running"], "the job to be listed")
    ranks = json.loads(succeeds(convene("status", "--json", word)))["ranks"]
    assert [rank["host"] for rank in ranks] == ["node1", "node2"]
    assert "cannot tell: the ranks sleep" in succeeds(convene("why", word))
    assert len(json.loads(succeeds(convene("top", "--json", word)))[0]["ranks"]) == 2


@pytest.mark.parametrize("service", ["stand-in", pytest.param("sshd", marks=pytest.mark.sshd)])
def test_a_job_is_seen_and_killed_from_another_host(service):
    job = start_on_node1("run", "--name", "sim", "-H", "node1,node2", "sh", "-c",
                         "echo ready; exec sleep 600")
    look_at("sim")
    [entry] = registry().iterdir()
    assert set(json.loads(entry.read_text())) == {
        "version", "pool", "name", "slurm_job", "host", "in_slurm_job", "pid", "relay", "tmpdir"}
    viewer = Background("attach", entry.name)
    viewer.await_output("ready", 2)
    succeeds(convene("kill", "sim"))
    assert job.wait() == viewer.wait() == convene("wait", "sim").returncode == 143
    assert "`convene kill` on node0" in job.stderr and list(registry().iterdir()) == []


def test_a_pools_jobs_are_followed_and_waited_for_from_another_host():
    succeeds(on("node1", CONVENE, "up", "-H", "node1,node2"))
    job = start_on_node1("run", "--pool", "default", "--detach", "--name", "sim", "-n", 1, "sh",
                         "-c", f"echo ready; {WAIT_FOR_GO}; exit 5")
    assert job.wait() == 0
    follower, waiter = Background("logs", "-f", "sim"), Background("wait", "--all")
    follower.await_output("ready")
    Path("go").touch()
    statuses = follower.wait(), waiter.wait()
    assert convene("down").returncode == 125, "only a pool's own hosts may stop it by its name"
    succeeds(on("node1", CONVENE, "down"))
    assert statuses == (0, 5) and list(registry().iterdir()) == []


@pytest.mark.slurm
def test_a_batch_job_is_found_by_slurms_id_where_ssh_is_barred(tmp_path, monkeypatch):
    number = succeeds(execute("sbatch", "--parsable", "-N", 2, "-w", "node1,node2", "--wrap",
                              f"{CONVENE} run sleep 600")).strip()
    (tmp_path / "ssh").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    look_at(number)
    succeeds(convene("kill", number))
    assert convene("wait", number).returncode == 143
    wait_until(lambda: not succeeds(execute("squeue", "-h")), "Slurm to end the job")


def test_an_entry_that_a_killed_launcher_left_is_removed():
    job = start_on_node1("run", "-n", 1, "sleep", 600)
    wait_until(lambda: registry().exists() and os.listdir(registry()))
    job.signal(signal.SIGKILL)
    job.wait()
    wait_until(lambda: listed() == [] and os.listdir(registry()) == [])


def test_a_host_that_cannot_be_reached_is_named_and_in_time_forgotten():
    succeeds(run("--name", "sim", "-n", 1, "true"))
    succeeds(run("--name", "other", "-n", 1, "true"))
    registry().mkdir(exist_ok=True)
    entry = registry() / "abcdefgh"
    entry.write_text(json.dumps({"version": 1, "name": "sim", "host": "nowhere"}))
    assert [(job["id"], job["state"]) for job in listed()] == [("abcdefgh", "silent")]
    waited = convene("wait", "sim")
    assert waited.returncode == 125 and "on nowhere, which cannot be reached" in waited.stderr
    succeeds(convene("wait", "other"))
    os.utime(entry, (0, 0))
    assert listed() == [] and not entry.exists()
    succeeds(convene("wait", "sim"))


def test_a_hung_file_server_blocks_no_job(tmp_path):
    """A FUSE mount whose server never answers hangs as a dead NFS server does."""
    (home := tmp_path / "home").mkdir()
    script = f"""exec 7<>/dev/fuse
        mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 hung {home} || exit 1
        export XDG_STATE_HOME={home}/state
        "$0" run -H node0,node1 sh -c 'sleep 0.3; echo ran' 7>&-"""
    result = execute("unshare", "-m", "sh", "-c", script, CONVENE, timeout=PATIENCE)
    assert succeeds(result) == "ran\nran\n"


def test_a_job_whose_socket_a_login_cannot_see_is_not_taken_for_ended(tmp_path):
    job = start_on_node1("run", "--name", "sim", "-n", 1, "sh", "-c", WAIT_FOR_GO)
    [entry] = wait_until(lambda: registry().exists() and [
        each for each in registry().iterdir() if "." not in each.name])
    entry.write_text(json.dumps({**json.loads(entry.read_text()), "tmpdir": str(tmp_path)}))
    waited = convene("wait", "sim")
    assert waited.returncode == 125 and "cannot see its socket" in waited.stderr and entry.exists()
    Path("go").touch()
    assert job.wait() == 0
