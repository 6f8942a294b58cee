"""--ship. Each host has a /run of its own, so a job started there has no shared file system."""
import hashlib
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

import mpis
from faults import CHAIN, as_user, needs_root, signal_all
from harness import (CONVENE, HOSTS, HOST_LIST, PYTHON, SANITIZE, Background, convene, daemon_on,
                     execute, on, pids_of, run, succeeds, wait_until)
from placing import script
from pools import detach

EACH = ("-H", HOST_LIST, "--ppn", 1)
MIB = 1 << 20


@pytest.fixture(autouse=True)
def place(tmp_path, monkeypatch):
    """The test runs in a folder that only node0 has, and all copies go to the one that it gives."""
    home = Path(tempfile.mkdtemp(dir="/run"), "work")
    home.mkdir()
    monkeypatch.chdir(home)
    (tmp_path / "copies").mkdir()
    monkeypatch.setenv("CONVENE_SHIP_DIR", str(tmp_path / "copies"))
    monkeypatch.setenv("GO", str(tmp_path / "go"))
    yield tmp_path / "copies"
    shutil.rmtree(home.parent)


AWAIT_GO = 'echo ready; until [ -e "$GO" ]; do sleep 0.02; done'


def go():
    Path(os.environ["GO"]).touch()


def write(name, text="", mode=0o644):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    Path(name).chmod(mode)


def write_random(name, size):
    data = os.urandom(size)
    Path(name).write_bytes(data)
    return f"{hashlib.md5(data).hexdigest()}  {name}\n"


def await_empty(place):
    wait_until(lambda: not list(place.iterdir()), "the copies to go")


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text()
            for path in Path(folder).rglob("*") if path.is_file()}


def refusal(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 125 and not result.stdout, result
    return result.stderr


@pytest.mark.quick
def test_every_host_runs_the_launchers_script_and_keeps_its_own(place):
    write("train.py", "import model; print(model.AGE)")
    write("model.py", "AGE = 'new'")
    stale = Path("train.py").resolve()
    succeeds(on("node1", "sh", "-c", f"mkdir -p {stale.parent}; echo 'print(\"old\")' >{stale}"))
    assert succeeds(run("-H", "node1", PYTHON, "train.py")) == "old\n"
    shipped = ("--ship", "train.py", "--ship", "model.py", *EACH, PYTHON)
    assert succeeds(run(*shipped, "train.py")) == "new\n" * 3
    assert succeeds(run(*shipped, stale)) == "new\n" * 3
    assert succeeds(on("node1", "cat", stale)) == 'print("old")\n'
    assert not list(place.iterdir())


def test_a_folder_arrives_whole_through_a_host_that_runs_no_rank(place):
    digest = write_random("big", 5 * MIB + 1)
    write("bin/it's an\napp", "", 0o4750)
    write("secret", "s", 0o400)
    write("../outside", "o")
    Path("empty").mkdir(0o750)
    Path("bin/inner").symlink_to("../secret")
    Path("outer").symlink_to("../outside")
    os.utime("secret", (0, 10**9))
    look = "md5sum big; stat -c %a bin/it* secret empty ..; stat -c %Y secret; readlink */inner o*"
    succeeds(convene("up", "-H", HOST_LIST, *CHAIN))
    try:
        output = succeeds(run("--pool", "default", "-H", "node2", "-n", 1, "--ship", ".",
                              "sh", "-c", look))
        await_empty(place)
    finally:
        convene("down")
    assert output == f"{digest}750\n400\n750\n700\n{10**9}\n../secret\n{Path.cwd()}/./../outside\n"


def test_what_lies_outside_the_directory_goes_by_its_last_name():
    script("../app", 'cat "$1"')
    write("../data/in", "text\n")
    write("sub/empty")
    Path("../link").symlink_to("data")
    shipped = ("--ship", "../app", "--ship", Path("../link").absolute(), "-H", "node1", "-n", 1)
    assert succeeds(run(*shipped, "../app", "../link/in")) == "text\n"
    assert succeeds(run(*shipped, "--ship", "sub", "--wdir", "sub", "../../app",
                        "../link/in")) == "text\n"


def test_by_default_the_copies_are_on_a_disk_and_can_be_run(monkeypatch):
    monkeypatch.delenv("CONVENE_SHIP_DIR")
    script("app", "pwd; stat -f -c %T .")
    folder, kind = succeeds(run("--ship", "./app", "-H", "node1", "-n", 1, "./app")).split()
    assert "/convene-ship-node1-" in folder and kind != "tmpfs"
    assert not Path(folder).parent.exists()


def test_a_default_place_that_others_can_change_is_passed_over(monkeypatch):
    monkeypatch.delenv("CONVENE_SHIP_DIR")
    write("data")
    Path("open").mkdir()
    Path("open").chmod(0o777)
    hide = 'mount --bind open /var/tmp && exec "$@"'
    folder = succeeds(execute("unshare", "--mount", "sh", "-c", hide, "sh", CONVENE, "run",
                              "--ship", "data", "-n", 1, "pwd"))
    assert "/convene-ship-" in folder and not folder.startswith("/var/tmp/")


def test_an_absolute_path_to_an_earlier_result_is_not_turned_to_the_copy():
    write("train.sh", 'printf new >"$1"')
    write("model", "old")
    here = Path.cwd()
    assert succeeds(run("--ship", ".", "-n", 1, "sh", here / "train.sh", here / "model")) == ""
    assert Path("model").read_text() == "new"


def test_results_by_an_absolute_link_with_old_times_or_beside_the_copies_are_kept():
    write("data/in", "old")
    write("sub/other", "new")
    for name in "data/in", "sub/other":
        os.utime(name, (0, 10**9))
    Path("sub/link").symlink_to(Path("data").absolute())
    result = run("--ship", ".", "-n", 1, "sh", "-c",
                 "sleep 0.02; cp -p sub/other sub/link/in; touch ../out")
    assert result.returncode == 0 and "(data/in, ../out)" in result.stderr, result
    assert Path("data/in").read_text() == "old"


def test_the_sweep_leaves_the_copies_of_a_host_with_a_longer_name(place):
    theirs = place / "convene-ship-node0-1-01234567-abcdef/partial/input"
    write(theirs)
    write("data")
    succeeds(run("--ship", "data", "-n", 1, "true"))
    assert theirs.exists()


def test_what_cannot_be_shipped_is_named(place):
    write("a/f"), write("../a/f")
    os.mkfifo("a/pipe")
    assert "cannot ship 'absent': No such file" in refusal("--ship", "absent", "true")
    assert "cannot ship '': No such file" in refusal("--ship", "", "true")
    assert "neither a file nor a folder" in refusal("--ship", "a/pipe", "true")
    assert "each copy would be called 'a'" in refusal("--ship", "a/f", "--ship", "../a", "true")
    assert "--wdir must be" in refusal("--ship", "a/f", "--wdir", "/tmp", "true")
    # Its size is given as 0, as that of a log would be which has grown since.
    assert "changed while it was being read" in refusal("--ship", "/proc/uptime", "true")
    result = run("--ship", "a", "--ship", "a/f", "-n", 1, "ls", "a")
    assert result.stdout == "f\n"
    assert "leaves out sockets, pipes and devices: a/pipe" in result.stderr
    assert "node9" in refusal("--ship", "a/f", "-H", "node1,node9", "true")
    await_empty(place)


@pytest.mark.parametrize("options, complaint", [("size=1m", "3 MiB are needed and 1 are free"),
                                                ("nr_inodes=3", "No space left on device"),
                                                ("noexec", "app could not be run from")])
def test_a_host_whose_disk_will_not_do_is_named(place, options, complaint):
    write("app", "x" * 2 * MIB, 0o755)
    succeeds(on("node2", "mount", "-t", "tmpfs", "-o", options, "small", place))
    try:
        said = refusal("--ship", "app", *EACH, "true")
        assert "node2" in said and complaint in said
        assert succeeds(on("node2", "ls", place)) == ""
    finally:
        succeeds(on("node2", "umount", place))


@pytest.mark.quick
def test_what_the_ranks_write_is_kept_and_the_rest_goes(place):
    for name in "d/untouched", "d/changed", "moved":
        write(name, "old")
    result = run("--ship", ".", *EACH, "sh", "-c", """
        [ $CONVENE_RANK = 1 ] || exit 0
        printf new >d/changed; mv moved away; mkdir out; printf 42 >out/result""")
    [(folder, names)] = re.findall(r"kept in node1:(\S+) \((.*)\)", result.stderr)
    assert result.returncode == 0 and result.stderr.count("\n") == 1
    assert names == "away, d/changed, out/result"
    assert files_in(folder) == {"away": "old", "d/changed": "new", "out/result": "42"}
    succeeds(run("--ship", ".", *EACH, "true"))  # it sweeps, but not these
    assert len(files_in(place)) == 3


@pytest.mark.parametrize("victims", [("convene",), ("convened", "convene-warden"),
                                     ("convene-ship", "convened")])
def test_after_a_kill_only_the_results_stay(place, victims):
    write("copy", "c")
    job = Background("run", "--ship", "copy", *EACH, "sh", "-c", f"printf r >result; {AWAIT_GO}")
    job.await_output("ready", 3)
    pids = pids_of(*victims)
    signal_all(pids, signal.SIGSTOP)
    signal_all(pids, signal.SIGKILL)
    job.wait()
    wait_until(lambda: not pids_of("convene-ship", "convened"), "the tree to end")
    succeeds(run(*EACH, "--wdir", "/", "true"))  # it sweeps away the run directories
    if "convene-ship" in victims:
        assert "c" in files_in(place).values()
        succeeds(run("--ship", "copy", *EACH, "true"))
    assert list(files_in(place).values()) == ["r"] * 3


def test_a_spare_gets_the_files_as_they_were_and_a_checkpoint_outlasts_a_restart():
    write("data", "first")
    job = Background("run", "--ship", "data", "-H", "node0,node1,node2", "--ppn", 1, "--spares", 1,
                     "--max-restarts", 1, "sh", "-c", f"""
        echo $(hostname) $(cat data) $(ls); touch saved
        [ $TORCHELASTIC_RESTART_COUNT = 1 ] || {{ {AWAIT_GO}; }}""")
    job.await_output("ready", 2)
    write("data", "second")
    os.kill(daemon_on("node1"), signal.SIGKILL)
    assert job.wait() == 0, job.stderr
    assert sorted(job.stdout.splitlines()[-2:]) == ["node0 first data saved", "node2 first data"]


def test_a_detached_array_waits_in_a_pool_and_runs_on_a_host_that_joins(place):
    succeeds(convene("up", "-H", "node0:1"))
    try:
        blocker = detach("--pool", "default", "--wdir", "/", "sh", "-c", AWAIT_GO)
        script("app", "echo $CONVENE_ARRAY_INDEX $(hostname)")
        array = detach("--pool", "default", "--array", "1-3", "--ship", "app", "./app")
        os.remove("app")
        succeeds(convene("grow", "-H", "node2:2"))
        succeeds(convene("wait", array))
        assert re.findall(r"\d node\d", "".join(sorted(
            convene("logs", array).stdout.splitlines()))) == ["1 node2", "2 node2", "3 node2"]
        await_empty(place)
        go()
        succeeds(convene("wait", blocker))
    finally:
        convene("down")


def test_a_detached_job_needs_no_pool(place):
    script("app", "hostname")
    job = detach("--ship", "app", *EACH, "./app")
    succeeds(convene("wait", job))
    assert sorted(convene("logs", job).stdout.split()) == HOSTS
    await_empty(place)


@pytest.mark.parametrize("mpi", mpis.params(mpis.MPICH5, mpis.OPENMPI4))
def test_spawned_ranks_run_among_the_copies_of_their_own_host(mpi):
    shutil.copy(mpi.build("mpi_dynamic.c"), "app")
    output = succeeds(run("--ship", "app", "-H", "node1,node2", "-n", 1, "./app", "spawn", 2,
                          env=mpi.env))
    places = re.findall(r"on (node.) in \S+/convene-ship-(node.)-", output)
    assert ("node2", "node2") in places and all(host == owner for host, owner in places)


@pytest.mark.slurm
def test_in_an_allocation(place):
    script("app", "hostname")
    output = succeeds(execute("salloc", "-Q", "-N3", CONVENE, "run", "--ppn", 1, "--ship", "app",
                              "./app"))
    assert sorted(output.split()) == HOSTS and not list(place.iterdir())


@needs_root
def test_another_user_can_neither_read_the_copies_nor_steer_the_sweep(place):
    public = Path(tempfile.mkdtemp(dir="/mnt"))
    public.chmod(0o1777)
    write(place / "partial/mine", "kept")
    stranger = as_user(65534)
    succeeds(execute(*stranger, "sh", "-c", f"""
        ln -s {place} convene-ship-node0-01234567-a-link
        mkdir -p convene-ship-node0-01234567-theirs/partial
        echo open >readable""", cwd=public))
    write("data", "private")
    job = Background("run", "--ship", "data", "-n", 1, "sh", "-c", f"pwd; {AWAIT_GO}",
                     env={"CONVENE_SHIP_DIR": str(public)})
    job.await_output("ready")
    attempt = execute(*stranger, "cat", "readable", f"{job.stdout.split()[0]}/data", cwd=public)
    go()
    assert job.wait() == 0
    assert attempt.stdout == "open\n" and "Permission denied" in attempt.stderr
    assert (place / "partial/mine").exists()
    assert (public / "convene-ship-node0-01234567-theirs/partial").exists()


def start_held_up():
    """A job for node2, whose files are stuck at node1. Gives it and their digest."""
    write("small")
    succeeds(convene("up", "-H", HOST_LIST, *CHAIN))
    on_node2 = ("--pool", "default", "-H", "node2", "-n", 1)
    succeeds(run(*on_node2, "--ship", "small", "true"))
    signal_all(pids_of("convene-ship", host="node1"), signal.SIGSTOP)
    digest = write_random("big", 12 * MIB)
    job = Background("run", *on_node2, "--ship", "big", "md5sum", "big")
    wait_until(lambda: "starting" in convene("ps").stdout, "the job to be placed")
    return job, digest


@pytest.mark.parametrize("mishap", ["links", "daemon", "side program", "interrupt"])
def test_a_mishap_on_the_way(place, mishap):
    try:
        job, digest = start_held_up()
        held = pids_of("convene-ship", host="node1")
        if mishap == "links":
            signal_all(held, signal.SIGCONT)
            assert on("node1", "ss", "-tKH", "state", "established").stdout
        elif mishap == "daemon":
            os.kill(daemon_on("node1"), signal.SIGKILL)
        elif mishap == "side program":
            signal_all(held, signal.SIGKILL)
        else:
            job.signal(signal.SIGINT)
        status = job.wait()
        signal_all(held, signal.SIGCONT)
        if mishap == "interrupt":
            assert status == 130
        elif mishap == "side program":  # a pool moves a job that cannot start, if it can
            assert status == 125 and "on node1, convene-ship ended unexpectedly" in job.stderr
        else:
            assert (status, job.stdout) == (0, digest), job.stderr
        await_empty(place)
    finally:
        convene("down")


@pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer holds on to freed memory")
def test_memory_does_not_grow_with_the_files():
    with open(Path(os.environ["GO"]).with_name("big"), "wb") as big:
        big.truncate(64 * MIB)
    job = Background("run", "--ship", big.name, "-H", "node1,node2", "--ppn", 1, *CHAIN,
                     "sh", "-c", AWAIT_GO)
    job.await_output("ready", 2)
    peaks = [int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
             for pid in pids_of("convene", "convened", "convene-ship")]
    go()
    assert job.wait() == 0 and len(peaks) == 7
    assert max(peaks) < 32 * 1024, peaks
