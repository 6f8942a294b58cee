"""The same command on every host. See docs/reference/rendezvous.md."""
import contextlib
import os
import re
import shutil
import signal
import socket
import tempfile
from pathlib import Path

import pytest

import mpis
from faults import as_user, needs_root
from harness import (CONVENE, PATIENCE, PREFIX, Background, execute, host_of, processes, run,
                     succeeds, wait_until)

SECRET = "correct-horse-battery-staple-0123456789"
PLACE = "node0:29400"
NOBODY = 65534
# Says where it is, and then waits until the test makes the file "go".
WAITS = ("sh", "-c", "echo attempt $TORCHELASTIC_RESTART_COUNT: $RANK of $WORLD_SIZE on "
         "$(hostname); until [ -e go ]; do sleep 0.05; done")


def write_secret(name="secret", content=SECRET, mode=0o600):
    path = Path(name).absolute()
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    path.chmod(mode)
    return path


def copy(host, index, *words, hosts=3, place=PLACE, secret=None, wrapper=(), program=CONVENE,
         cwd=".", env=None):
    """Starts one copy on a host. An index of None is left to the environment."""
    holder = Path(f"/mnt/node{host}.pid").read_text().strip()
    numbered = [] if index is None else ["--host-index", index]
    return Background("-t", holder, "-n", "-u", "-i", "-m", f"--wdns={Path(cwd).absolute()}", "--",
                      *wrapper, program, "run", "-N", hosts, "--rendezvous", place, *numbered,
                      "--secret-file", secret or Path("secret").absolute(), *words,
                      program="nsenter", env=env)


def copies(*words, hosts=3, **options):
    return [copy(index, index, *words, hosts=hosts, **options) for index in range(hosts)]


def statuses(started):
    return [each.wait() for each in started]


def lines(leader):
    return sorted(leader.stdout.splitlines())


def go():
    Path("go").touch()


def is_kept_out(caller):
    caller.await_output("has another secret")
    caller.signal(signal.SIGTERM)
    return caller.wait() == 143 and "interrupted by SIGTERM" in caller.stderr


def kill_host(name):
    """Ends everything of convene's on a host at once, as the end of a pod does."""
    for pid, command in processes().items():
        with contextlib.suppress(OSError):
            if command.startswith("convene") and host_of(pid) == name:
                os.kill(pid, signal.SIGKILL)


@pytest.fixture(autouse=True)
def secret(leaves_nothing_behind):
    return write_secret()


@pytest.fixture
def name_server():
    """Points the name "leader" at an address, for all hosts."""
    table = Path("/etc/hosts")
    before = table.read_text()
    assert "10.213.0.1 node0" in before  # it is the test cluster's own
    yield lambda address: table.write_text(f"{before}{address} leader\n")
    table.write_text(before)


@pytest.mark.quick
def test_each_host_has_its_own_variables_and_directory_and_all_exit_alike():
    script = ('echo $RANK $(hostname) $POD $(basename "$(pwd -P)") ${ONLY_HERE-no} $SAME; '
              "touch ../ran$RANK; [ $RANK != 1 ] && exit; "
              "until [ -e ../ran0 -a -e ../ran2 ]; do sleep 0.02; done; exit 7")
    started = {}
    for index, host in [(2, 1), (1, 2), (0, 0)]:
        Path(f"d{index}").mkdir()
        env = {"JOB_COMPLETION_INDEX": str(index), "POD": f"pod{index}"}
        started[index] = copy(host, None, "-x", "SAME=1", "sh", "-c", script, cwd=f"d{index}",
                              env=env if index else {**env, "ONLY_HERE": "yes"})
    assert statuses(started.values()) == [7, 7, 7]
    assert lines(started[0]) == ["0 node0 pod0 d0 yes 1", "1 node2 pod1 d1 no 1",
                                 "2 node1 pod2 d2 no 1"]
    assert "rank 1 on node2" in started[0].stderr
    assert not started[1].stdout and "the job ended with status 7" in started[1].stderr


@pytest.mark.parametrize("mpi", mpis.DEBIAN)
def test_mpi(mpi):
    started = copies("--ppn", 2, mpi.build("mpi_hello.c"), hosts=2, env=mpi.env)
    assert statuses(started) == [0, 0], started[0].stderr
    assert lines(started[0]) == [f"rank {rank} of 4 on node{rank // 2} with 2 local, program 0"
                                 for rank in range(4)]
    assert not started[1].stdout


def test_one_copy_alone_and_uneven_hosts():
    alone = copy(0, 0, "-n", 2, "hostname", hosts=1)
    assert alone.wait() == 0 and lines(alone) == ["node0"] * 2
    started = [copy(host, host, "--ppn", 1 + 2 * host, "hostname", hosts=2) for host in (0, 1)]
    assert statuses(started) == [0, 0] and lines(started[0]) == ["node0"] + ["node1"] * 3


def test_jobs_may_follow_each_other_at_one_port():
    again = ("sh", "-c", 'for job in 1 2 3 4 5; do "$@" sh -c "echo $job; exit $job"; '
             "echo status $? >&2; done", "sh")
    started = copies(wrapper=again)
    assert statuses(started) == [0, 0, 0]
    assert set(lines(started[0])) == set("12345")
    for each in started:
        assert re.findall(r"^status (\d+)", each.stderr, re.M) == list("12345")


def test_auto_lets_one_copy_on_the_named_host_lead():
    started = [copy(host, "auto", "sh", "-c", "echo $GROUP_RANK $(hostname)", place="node1:29400")
               for host in (2, 1, 1)]
    assert statuses(started) == [0, 0, 0]
    [leader] = [each for each in started[1:] if each.stdout]
    assert lines(leader) in (["0 node1", "1 node1", "2 node2"], ["0 node1", "1 node2", "2 node1"])


def test_a_name_may_appear_late_and_move(name_server):
    early = copy(1, 1, "--rendezvous-wait", 0.4, "true", hosts=2, place="leader:29400")
    follower = copy(1, 1, "hostname", hosts=2, place="leader:29400")
    assert early.wait() == 125
    assert "gave up waiting for index 0 at leader:29400" in early.stderr
    name_server("10.213.0.1")
    first = copy(0, 0, "--rendezvous-wait", 0.5, "hostname", hosts=3, place="leader:29401")
    assert first.wait() == 125  # by now the follower has tried node0, and been refused
    name_server("10.213.0.3")
    leader = copy(2, 0, "hostname", hosts=2, place="leader:29400")
    assert statuses([leader, follower]) == [0, 0] and lines(leader) == ["node1", "node2"]


def test_all_are_told_which_indices_are_missing():
    follower = copy(1, 2, "true", hosts=5)
    for wait in (0.5, 2, 8, 32):  # on a busy machine the follower may come too late
        leader = copy(0, 0, "--rendezvous-wait", wait, "true", hosts=5)
        assert leader.wait() == 125
        if "indices 1-4 " not in leader.stderr:
            break
    assert follower.wait() == 125
    for each in (leader, follower):
        assert f"indices 1,3-4 did not come to {PLACE} within {wait} s" in each.stderr


def test_wrong_copies_get_clear_errors_and_do_no_harm():
    started = copies(*WAITS, hosts=2)
    started[0].await_output("attempt 0", 2)
    wrong = {"its -N asks for 3 hosts, but that of index 0 for 2": copy(2, 2, *WAITS),
             "the copy on node1 has index 1 already": copy(2, 1, *WAITS, hosts=2),
             "all 2 copies are there already": copy(2, "auto", *WAITS, hosts=2),
             "does another copy have index 0": copy(0, 0, *WAITS, hosts=2)}
    with socket.create_connection(("node0", 29400)) as stranger:
        stranger.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert stranger.recv(100) == b""
    assert is_kept_out(copy(2, 1, *WAITS, hosts=2, secret=write_secret("s", "x" * 32)))
    for complaint, each in wrong.items():
        assert each.wait() == 125 and complaint in each.stderr, each.stderr
    go()
    assert statuses(started) == [0, 0]
    assert lines(started[0]) == [f"attempt 0: {rank} of 2 on node{rank}" for rank in range(2)]


def test_the_secret_is_never_sent_and_a_false_leader_gets_nothing_run():
    with socket.create_server(("", 29400)) as impostor:
        impostor.settimeout(PATIENCE)
        follower = copy(1, 1, "touch", "ran", hosts=2)
        with impostor.accept()[0] as caller:
            greeting = caller.recv(72, socket.MSG_WAITALL)
            caller.sendall(greeting)
            heard = greeting + caller.recv(4096)
    assert len(heard) == 72 and SECRET.encode()[:8] not in heard
    assert is_kept_out(follower)
    assert not Path("ran").exists()


def test_a_copy_waits_for_the_last_job_at_its_port_to_end():
    last = copy(0, 0, *WAITS, hosts=1, secret=write_secret("old", "x" * 32))
    last.await_output("attempt 0")
    early = copy(1, 1, "true", hosts=2)
    early.await_output("has another secret")
    go()
    assert last.wait() == 0
    assert statuses([copy(0, 0, "true", hosts=2), early]) == [0, 0]


def test_ranks_do_not_get_the_port_at_which_the_copies_meet():
    started = copies("printenv", "MASTER_PORT", hosts=2,
                     env={"MASTER_ADDR": "node0", "MASTER_PORT": "29400"})
    assert statuses(started) == [0, 0]
    [port] = set(lines(started[0]))
    assert port != "29400"


def test_each_host_runs_the_arguments_and_variables_of_its_own_copy():
    started = [copy(index, index, "-x", f"GPU={index}", "sh", "-c", f"echo $GPU shard{index}",
                    hosts=2) for index in range(2)]
    assert statuses(started) == [0, 0]
    assert lines(started[0]) == ["0 shard0", "1 shard1"] and not started[1].stderr


def test_a_copy_with_its_own_arguments_runs_the_shipped_script():
    script = Path("job.sh").absolute()
    script.write_text("echo $0 $1")
    started = [copy(index, index, "--ship", script, "sh", script, index, hosts=2)
               for index in range(2)]
    assert statuses(started) == [0, 0]
    assert lines(started[0]) == ["./job.sh 0", "./job.sh 1"] and not started[1].stderr


def test_each_host_takes_the_directory_and_the_unset_variables_of_its_own_copy():
    for name in "AB":
        os.mkdir(name)
    started = [copy(index, index, "--wdir", Path(name).absolute(), "--unset", name, "sh", "-c",
                    "echo ${PWD##*/} $A $B", hosts=2, env={"A": "a", "B": "b"})
               for index, name in enumerate("AB")]
    assert statuses(started) == [0, 0] and lines(started[0]) == ["A b", "B a"]


def test_a_copy_that_would_ship_other_files_says_that_it_does_not():
    Path("own").touch()
    started = [copy(0, 0, "true", hosts=2), copy(1, 1, "--ship", "own", "true", hosts=2)]
    assert statuses(started) == [0, 0] and "--ship has no effect" in started[1].stderr


def test_a_copy_with_another_script_says_so():
    for name in "ab":
        Path(f"{name}.sh").write_text(f"echo {name}")
    started = [copy(index, index, "sh", f"{name}.sh", hosts=2) for index, name in enumerate("ab")]
    assert statuses(started) == [0, 0] and lines(started[0]) == ["a", "b"]
    assert "runs b.sh, in one job with index 0, which runs a.sh" in started[1].stderr


def test_a_secret_counts_the_same_however_it_was_saved():
    forms = [SECRET + "\n", f"\ufeff{SECRET}\r\n", f"{SECRET}\r\n".encode("utf-16")]
    started = [copy(index, index, "true", secret=write_secret(f"s{index}", form))
               for index, form in enumerate(forms)]
    assert statuses(started) == [0, 0, 0]


@pytest.mark.quick
def test_bad_options_and_bad_secret_files_are_refused(secret):
    meet = ["--rendezvous", PLACE]
    good = ["-N", 2, *meet, "--host-index", 0, "--secret-file", secret]
    os.mkfifo("pipe", 0o600)
    for complaint, words in {
        "its writer took too long": [*good, "--secret-file", "pipe", "--rendezvous-wait", 0.05],
        "cannot ship 'absent'": [*good, "--ship", "absent"],
        "needs --secret-file": good[:-2],
        "needs -N": good[2:],
        "needs --host-index": ["-N", 2, *meet],
        "--host-index goes with --rendezvous": ["--host-index", 1],
        "is not a HOST:PORT": [*good, "--rendezvous", "node0"],
        "those of 2 hosts end at 1": [*good, "--host-index", 2],
        "cannot go with a list of hosts": [*good, "-H", "node1"],
        "cannot go with --detach": [*good, "--detach"],
        "cannot read the secret file": [*good, "--secret-file", "absent"],
        "is too short": [*good, "--secret-file", write_secret("short", "abc" + " " * 40)],
        "its mode is 0644": [*good, "--secret-file", write_secret("open", mode=0o644)],
        "its mode is 0640": [*good, "--secret-file", write_secret("group", mode=0o640)],
        "others can change": [*good, "--secret-file", write_secret("loose", mode=0o602)],
    }.items():
        result = run(*words, "true")
        assert result.returncode == 125 and complaint in result.stderr, result.stderr


@needs_root
def test_a_second_user_joins_only_with_a_secret_that_is_given_to_it():
    with tempfile.TemporaryDirectory() as name:
        public = Path(name)
        public.chmod(0o755)
        for part in ("bin/convene", "bin/convened", "libexec/convene/convene-rendezvous"):
            (public / part).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PREFIX / part, public / part)

        def start(index, path, wrapper=as_user(NOBODY)):
            return copy(index, index, "id", "-u", hosts=2, place="10.213.0.1:29400", secret=path,
                        wrapper=wrapper, program=public / "bin/convene", cwd="/")

        def refused(complaint, *arguments):
            attempt = start(1, *arguments)
            return attempt.wait() == 125 and complaint in attempt.stderr

        owners, guess = write_secret(public / "owners"), write_secret(public / "guess", "y" * 32)
        os.chown(guess, NOBODY, NOBODY)
        leader = start(0, owners, ())
        assert refused("Permission denied", owners)
        assert is_kept_out(start(1, guess))
        assert refused("belongs to another user", guess, ())

        # As Kubernetes mounts a Secret for a pod with an fsGroup.
        mounted = write_secret(public / "mounted", mode=0o440)
        os.chown(mounted, 0, NOBODY)
        (public / "link").symlink_to(mounted)
        assert refused("others can read", mounted, ())
        assert statuses([start(1, public / "link"), leader]) == [0, 0]
        assert lines(leader) == ["0", str(NOBODY)]


def test_signals_to_any_copy_reach_every_rank_once():
    script = ("trap 'echo usr1' USR1; trap 'echo term; sleep 0.5; echo saved; exit' TERM; "
              "echo ready; while :; do sleep 0.05; done 2>/dev/null")
    started = copies("sh", "-c", script)
    started[0].await_output("ready", 3)
    started[2].signal(signal.SIGUSR1)
    started[0].await_output("usr1", 3)
    started[1].signal(signal.SIGTERM)
    started[0].await_output("term", 3)
    for index in (0, 2):
        started[index].signal(signal.SIGTERM)
    assert statuses(started) == [143] * 3
    assert lines(started[0]) == sorted(["ready", "usr1", "term", "saved"] * 3)
    assert "SIGTERM to the copy with index 1" in started[0].stderr


@pytest.mark.parametrize("victim", [0, 1])
def test_a_killed_copy_ends_the_others(victim):
    started = copies(*WAITS, hosts=2)
    started[0].await_output("attempt 0", 2)
    started[victim].signal(signal.SIGKILL)
    assert started[1 - victim].wait() == 125


def test_a_lost_leader_ends_its_followers():
    started = copies(*WAITS, hosts=2)
    started[0].await_output("attempt 0", 2)
    kill_host("node0")
    assert started[1].wait() == 125 and "the copy with index 0" in started[1].stderr
    succeeds(run("true"))  # which sweeps the dead daemon's directory away


def test_a_copy_that_is_started_again_rejoins_from_another_host():
    words = ("--max-restarts", 1, *WAITS)
    leader, first = copies(*words, hosts=2)
    leader.await_output("attempt 0", 2)
    first.signal(signal.SIGTERM)
    assert first.wait() == 143
    second = copy(2, 1, *words, hosts=2)
    leader.await_output("attempt 1", 2)
    go()
    assert statuses([leader, second]) == [0, 0], leader.stderr
    assert "attempt 1: 1 of 2 on node2" in leader.stdout


def test_the_job_starts_with_min_hosts_and_a_late_copy_is_a_spare():
    words = ("--min-hosts", 2, "--last-call", 0.2, "--max-restarts", 1, *WAITS)
    leader, first = copy(0, 0, *words), copy(2, 2, *words)
    leader.await_output("attempt 0", 2)
    assert "starting on 2 hosts, without index 1" in leader.stderr
    late = copy(1, 1, *words)
    wait_until(lambda: any(name == "convened" and host_of(pid) == "node1"
                           for pid, name in processes().items()))
    first.signal(signal.SIGTERM)
    leader.await_output("attempt 1", 2)
    go()
    assert statuses([leader, late, first]) == [0, 0, 143]
    assert lines(leader) == ["attempt 0: 0 of 2 on node0", "attempt 0: 1 of 2 on node2",
                             "attempt 1: 0 of 2 on node0", "attempt 1: 1 of 2 on node1"]


def test_as_process_1_it_refuses_to_leave_daemons_behind():
    for words in (["up"], ["run", "--detach", "true"]):
        result = execute("unshare", "--pid", "--fork", "--mount-proc", CONVENE, *words)
        assert result.returncode == 125 and "as process 1" in result.stderr, result


def test_as_process_1_it_reaps_orphans_and_passes_signals_on():
    container = Background("--pid", "--fork", "--mount-proc", CONVENE, "run", "-n", 1, "sh", "-c",
                           "trap 'echo term; exit' TERM; echo ready; sleep 1000 & wait",
                           program="unshare")
    container.await_output("ready")
    init = int(Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text())
    children = Path(f"/proc/{init}/task/{init}/children")
    # As `kubectl exec` may leave one.
    succeeds(execute("nsenter", "-t", init, "-p", "sh", "-c",
                     "until [ -e go ]; do sleep 0.02; done >/dev/null 2>&1 &"))
    assert len(children.read_text().split()) == 2
    go()
    wait_until(lambda: len(children.read_text().split()) == 1, "the orphan to be reaped")
    os.kill(init, signal.SIGTERM)
    assert container.wait() == 143 and "term" in container.stdout


def test_a_cpu_quota_limits_threads_slots_and_spinning():
    def under(quota, *command):
        pretend = 'mount -t tmpfs none /sys/fs/cgroup; echo "$0" >/sys/fs/cgroup/cpu.max; exec "$@"'
        return succeeds(execute("unshare", "--mount", "sh", "-ec", pretend, quota, CONVENE,
                                *command)).split()

    cpus = len(os.sched_getaffinity(0))
    assert cpus >= 2
    threads = ("run", "-n", 1, "printenv", "OMP_NUM_THREADS")
    yields = ("run", "-n", 2, "sh", "-c", "echo ${OMPI_MCA_mpi_yield_when_idle-no}")
    assert under("max 100000", *threads) == [str(cpus)]
    assert under("50000 100000", *threads) == ["1"]
    assert under("max 100000", *yields) == ["no", "no"]
    assert under("100000 100000", *yields) == ["1", "1"]
    ranks = ("mpiexec", "--use-hwthread-cpus", "echo", "rank")
    assert under("max 100000", *ranks) == ["rank"] * cpus
    assert under("100000 100000", *ranks) == ["rank"]
