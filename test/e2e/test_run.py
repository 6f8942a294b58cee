"""What `convene run` gives its ranks, and the status that it ends with."""
import json
import os
import shlex
import shutil
from pathlib import Path

import pytest

import mpis
from harness import (CONVENE, HOST_LIST, HOSTS, PYTHON, convene, execute, in_cluster, on, run,
                     succeeds)

EVERY_HOST = ("-H", HOST_LIST, "-n", 3)


def lines_of(result):
    return sorted(succeeds(result).splitlines())


@pytest.mark.quick
def test_ranks_know_their_place():
    names = "RANK SIZE LOCAL_RANK LOCAL_SIZE NODE_RANK NODE_COUNT APPNUM ATTEMPT".split()
    script = "echo $(hostname) " + " ".join(f"$CONVENE_{name}" for name in names)
    assert lines_of(run("-H", "node1:2,node0:1", "sh", "-c", script)) == [
        "node0 2 3 0 1 1 2 0 0", "node1 0 3 0 2 0 2 0 0", "node1 1 3 1 2 0 2 0 0"]


def test_runs_as_root_without_ssh_network_or_home_on_too_few_cores():
    ranks = 4 * os.cpu_count() + 1
    result = execute("unshare", "--net", "env", "-i", "PATH=/nowhere", CONVENE, "run", "-n", ranks,
                     "/bin/echo", "here")
    assert succeeds(result) == "here\n" * ranks


@pytest.mark.quick
def test_arguments_reach_every_rank_unchanged():
    words = ["", "two words", "'single'", '"double"', "$HOME", "`id`", "a\nb", "\\", "*", "-n",
             "--", "--help", "ü\t", ""]
    script = "import json, sys; print(json.dumps(sys.argv[1:]))"
    lines = lines_of(run(*EVERY_HOST, PYTHON, "-c", script, *words))
    assert [json.loads(line) for line in lines] == [words] * 3


def test_an_escaped_colon_is_an_argument():
    assert succeeds(run("-n", 1, "echo", "a", "\\:", "b")) == "a : b\n"


@pytest.mark.quick
def test_an_exported_variable_is_set_on_every_host():
    value = "it's a \"$b\"\nline=2"
    assert succeeds(run(*EVERY_HOST, "printenv", "ODD", env={"ODD": value})) == f"{value}\n" * 3


@pytest.mark.quick
def test_each_program_has_its_own_count_variables_and_directory(tmp_path):
    (tmp_path / "sub").mkdir()
    show = ("sh", "-c", 'echo "$CONVENE_RANK $CONVENE_APPNUM ${A-none} ${B-none} $PWD $(pwd -P)"')
    result = run("-H", HOST_LIST, "-n", 1, "-x", "A=1", "-x", "B", *show, ":",
                 "-n", 2, "--unset", "B", "--wdir", "sub", *show, env={"B": "b"})
    sub = f"{tmp_path}/sub"
    assert lines_of(result) == [f"0 0 1 b {tmp_path} {tmp_path}", f"1 1 none none {sub} {sub}",
                                f"2 1 none none {sub} {sub}"]


def test_each_program_may_have_its_own_hosts():
    result = run("--label", "-H", "node2", "hostname", ":", "-H", "node1:2", "hostname")
    assert lines_of(result) == ["[0] node2", "[1] node1", "[2] node1"]


def in_shell(setting, *arguments):
    return execute("bash", "-c", f'{setting} && exec "$@"', "-", CONVENE, "run", *arguments)


def test_limits_and_umask_hold_on_every_host():
    result = in_shell("ulimit -Ss 3000 && ulimit -Sl 32 && ulimit -Sn 333 && umask 027",
                      *EVERY_HOST, "bash", "-c",
                      "echo $(ulimit -s) $(ulimit -l) $(ulimit -n) $(umask)")
    assert succeeds(result) == "3000 32 333 0027\n" * 3


def test_2000_ranks_under_a_soft_limit_of_1024_descriptors():
    result = in_shell("ulimit -Sn 1024", "-n", 2000, "--output", "out", "sh", "-c", "ulimit -n")
    assert succeeds(result) == ""
    assert {Path(f"out/{rank}.out").read_text() for rank in range(2000)} == {"1024\n"}


def test_output_files_need_few_descriptors():
    result = in_shell("ulimit -Sn 16", "-n", 40, "--output", "out", "--label", "echo", "hello")
    assert succeeds(result) == ""
    assert [Path(f"out/{rank}.out").read_text() for rank in range(40)] == [
        f"[{rank}] hello\n" for rank in range(40)]


def test_100_hosts():
    result = in_cluster(100, CONVENE, "run", "-H", "node[0-99]", "--fanout", 4, "--label",
                        "hostname", timeout=240)
    assert lines_of(result) == sorted(f"[{rank}] node{rank}" for rank in range(100))


@pytest.mark.quick
@pytest.mark.parametrize("ending, status, says", [
    ("exit 3", 3, "exited with status 3"), ("kill -SEGV $$", 139, "was killed by SIGSEGV")])
def test_the_first_rank_to_fail_gives_the_status(ending, status, says):
    result = run(*EVERY_HOST, "sh", "-c", "[ $CONVENE_RANK != 2 ] && exec sleep 600; "
                 f'ulimit -c 0; echo last words; {ending}')
    assert (result.returncode, result.stdout) == (status, "last words\n")
    [message] = result.stderr.splitlines()
    assert message.startswith("convene: rank 2 on node2") and says in message


@pytest.mark.quick
@pytest.mark.parametrize("program, status", [("no-such-program", 127), ("/etc/hosts", 126)])
def test_a_program_that_cannot_run(program, status):
    result = run("-n", 4, program)
    assert result.returncode == status
    assert sum(program in line for line in result.stderr.splitlines()) == 1


@pytest.mark.parametrize("missing, status", [("directory", 125), ("program", 127)])
def test_what_one_host_lacks_is_said_once(missing, status):
    place = "/run/not-on-node1"
    for host in ("node0", "node2"):
        succeeds(on(host, "sh", "-c", f"mkdir {place} && cp {shutil.which('sleep')} {place}/nap"))
    words = ("--wdir", place, "sleep") if missing == "directory" else (f"{place}/nap",)
    result = run("-H", HOST_LIST, "--ppn", 4, *words, 600)
    for host in HOSTS:
        on(host, "rm", "-rf", place)
    assert result.returncode == status
    [line] = [line for line in result.stderr.splitlines() if place in line]
    assert "node1" in line and "node2" not in result.stderr


@pytest.mark.parametrize("mpi", mpis.ALL)
def test_a_wrapper_that_closes_descriptors_works_or_is_diagnosed(mpi):
    wrapper = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
    result = run("-n", 2, PYTHON, "-c", wrapper, mpi.build("mpi_hello.c"), env=mpi.env)
    if mpi.protocol == "pmix":
        assert result.returncode == 0 and len(result.stdout.splitlines()) >= 2
    else:
        assert result.returncode != 0
        assert "closed the descriptor in PMI_FD" in result.stderr and "close_fds" in result.stderr


def test_closed_standard_streams_do_no_harm():
    script = 'exec "$0" run -n 2 sh -c "cat; touch done.\\$CONVENE_RANK" <&- >&- 2>&-'
    assert execute("sh", "-c", script, CONVENE).returncode == 0
    assert sorted(os.listdir()) == ["done.0", "done.1"]


def test_output_to_a_closed_descriptor_is_a_failure():
    result = execute("sh", "-c", 'exec "$0" run echo lost >&-', CONVENE)
    assert result.returncode == 125 and "cannot write the job's output" in result.stderr


def test_a_job_may_launch_a_job():
    assert succeeds(run("-n", 2, CONVENE, "run", "-n", 3, "printenv", "CONVENE_SIZE")) == "3\n" * 6


def test_timing_accounts_for_the_launch():
    result = convene("run", "--timing", *EVERY_HOST, "true")
    steps = [line.split(None, 3) for line in result.stderr.splitlines()[1:]]
    times = {what: float(time) for _, time, _, what in steps}
    total = times.pop("in all")
    assert {"starting the other daemons", "starting the ranks"} <= set(times)
    assert sum(times.values()) == pytest.approx(total, abs=0.1)


@pytest.mark.parametrize("name, text, advice", [
    ("my train.py", "print(1)", "convene run python3 'my train.py'"),
    ("job", "#!/usr/bin/env bash\necho 1", "convene run bash job")])
def test_a_script_without_a_run_bit_gets_the_command_that_works(name, text, advice):
    Path(name).write_text(text)
    result = run("-n", 1, name)
    assert result.returncode == 126 and f"`{advice}`" in result.stderr
    assert succeeds(run("-n", 1, *shlex.split(advice)[2:])) == "1\n"


@pytest.mark.parametrize("typed, advice", [
    ("--nproc-per-node 4 train.py --nnodes 2", "--ppn 4 python3 train.py --nnodes 2"),
    ("--standalone --nnodes=1 --nproc_per_node=4 python3 train.py",
     "-N 1 --ppn 4 python3 train.py")])
def test_torchruns_options_get_the_command_that_works(typed, advice):
    Path("train.py").write_text("print(1)")
    result = run(*typed.split())
    assert result.returncode == 125 and result.stderr.endswith(f" convene run {advice}\n")
    assert succeeds(run(*advice.split())) == "1\n" * 4


def test_a_duration_past_the_limit_is_refused():
    result = run("--dead-after", "10001d", "true")
    assert result.returncode == 125 and "up to 10000d" in result.stderr
