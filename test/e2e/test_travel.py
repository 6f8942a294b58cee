"""Hosts that lack convene. Each host has its own /run, so it can have an installation alone."""
import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import mpis
from faults import CHAIN, as_user, needs_root, signal_all
from harness import (HOSTS, PREFIX, PYTHON, Background, convene, daemon_on, execute, on, pids_of,
                     run, succeeds, wait_until)
from test_reach import any_ssh, script

INSTALLED = Path("/run/opt/convene")
LAUNCHER = INSTALLED / "bin/convene"
TWO_HOSTS = ("-H", "node1,node2")
STAY = ("sh", "-c", "echo ready; until [ -e go ]; do sleep 0.02; done")
NAME_THE_DAEMON = ("sh", "-c", "readlink /proc/$PPID/exe")
NOBODY = 65534


@contextlib.contextmanager
def mounted(host, place, *how):
    succeeds(on(host, "mount", "--mkdir", *how, place))
    try:
        yield
    finally:
        on(host, "umount", "--lazy", place)


@pytest.fixture(autouse=True)
def installed_on_node0_alone():
    with mounted("node0", INSTALLED, "--bind", PREFIX):
        yield
    for host in HOSTS:
        on(host, "rm", "-rf", "--one-file-system", "/run/opt")


def launch(*arguments, **options):
    return execute(LAUNCHER, "run", *arguments, **options)


def start(*arguments, ranks=1, **options):
    job = Background("run", *arguments, *STAY, program=LAUNCHER, **options)
    job.await_output("ready", ranks)
    return job


def finish(job):
    Path("go").touch()
    assert (job.wait(), job.stderr) == (0, "")


def copy_on(host):
    return Path(os.readlink(f"/proc/{daemon_on(host)}/exe")).parents[1]


def with_prelude(prelude):
    return "--rsh", script("rsh", f"exec ssh \"$1\" '{prelude};' \"$2\"")


def counting_logins():
    return "--rsh", script("rsh", f'echo "$1" >>{os.getcwd()}/logins; exec ssh "$@"')


def other_build():
    """The bytes of a daemon that was built from other sources."""
    program = (PREFIX / "bin/convened").read_bytes()
    [version] = set(re.findall(rb"\d+\.\d+\.\d+\+\d+(?=\0)", program))
    return program.replace(version, version[:-1] + b"x")


def put(host, path, contents):
    succeeds(on(host, "install", "-D", "/dev/stdin", path, input=contents, text=False))


@any_ssh
def test_a_copy_travels_down_the_tree_and_goes_with_it(ssh):
    job = start(*TWO_HOSTS, *CHAIN, "--bind-to", "hwthread", ranks=2)
    copies = [copy_on("node1"), copy_on("node2")]
    expected = {path.relative_to(PREFIX) for path in (PREFIX / "libexec").rglob("*")
                if not re.search("recorder|relay|rendezvous|resolve|traffic|__pycache__",
                                 str(path.relative_to(PREFIX)))}
    for copy in copies:
        assert copy.name.startswith("convene-copy-") and copy.stat().st_mode & 0o777 == 0o700
        assert expected < {path.relative_to(copy) for path in copy.rglob("*")}
    finish(job)
    assert not any(copy.exists() for copy in copies)


@pytest.mark.quick
def test_a_host_that_has_convene_pays_nothing_even_below_one_that_lacks_it():
    with mounted("node2", INSTALLED, "--bind", PREFIX):
        job = start(*TWO_HOSTS, *CHAIN, *counting_logins(), ranks=2)
        assert copy_on("node2") == INSTALLED
        [warden] = pids_of("convene-warden", host="node2")
        parent = Path(f"/proc/{warden}/stat").read_text().rpartition(") ")[2].split()[1]
        assert Path(f"/proc/{parent}/comm").read_text() == "setsid\n"  # the stand-in for sshd
        finish(job)
    assert Path("logins").read_text().split() == ["node1", "node1", "node2"]


@pytest.mark.parametrize("contents", [
    other_build, lambda: b"\x7fELF\0of another machine",
    lambda: b"#!/bin/sh\necho \"convened: there is no option '--expect'\" >&2; exit 125\n"],
    ids=["other_build", "other_machine", "older"])
def test_another_version_is_left_alone(contents):
    put("node1", INSTALLED / "bin/convened", contents())
    assert "/convene-copy-" in succeeds(launch("-H", "node1", *NAME_THE_DAEMON))


def test_a_daemon_of_another_version_that_is_started_by_hand_is_refused():
    put("node1", "/run/opt/convened", other_build())
    job = Background("run", "--launcher", "manual", "-H", "node1", "true")
    job.await_output("convene-bootstrap-1")
    daemon = on("node1", "/run/opt/convened", "--join", input=job.stdout)
    assert job.wait() == 125
    for said in (daemon.stderr, job.stderr):
        assert re.search(r"node1 has convene \S+x, but the tree runs convene \S+\d", said), said


@contextlib.contextmanager
def without_libraries(host, *patterns):
    """The loader finds none of these on the host."""
    folder = Path(succeeds(execute("pkg-config", "--variable=libdir", "hwloc")).strip())
    found = {path.resolve() for pattern in patterns for path in folder.glob(pattern)}
    assert len(found) >= len(patterns)
    Path("empty").mkdir()
    with contextlib.ExitStack() as stack:
        for path in found:
            blank = Path("empty").absolute() if path.is_dir() else "/dev/null"
            succeeds(on(host, "mount", "--bind", blank, path))
            stack.callback(on, host, "umount", "--lazy", path)
        yield


@pytest.mark.parametrize("mpi", mpis.params(mpis.OPENMPI4))
def test_open_mpi_runs_from_a_copy(mpi):
    result = launch(*TWO_HOSTS, "--ppn", 2, mpi.build("mpi_hello.c"))
    assert succeeds(result).count("of 4") == 4


@pytest.mark.parametrize("mpi", mpis.params(mpis.OPENMPI5))
def test_a_host_needs_no_library_but_those_of_its_mpi(mpi):
    with without_libraries("node2", "pmix2", "libhwloc.so.*", "libdw.so.*", "libevent_core*.so.*"):
        assert on("node2", PREFIX / "libexec/convene/convene-topo").returncode == 127
        job = Background("run", *TWO_HOSTS, *CHAIN, "--bind-to", "hwthread", "--name", "far",
                         "--watch", mpi.build("mpi_hello.c"), "wait", program=LAUNCHER)
        job.await_output("of 2", 2)
        [rank] = pids_of("mpi_hello", host="node2")
        assert re.search(r"convene-copy-node2.*watch\.so", Path(f"/proc/{rank}/maps").read_text())
        why = succeeds(execute(LAUNCHER, "why", "--stacks", "far"))
        job.signal(signal.SIGTERM)
        job.wait()
    assert re.search(r"ranks 0-1.*pause", why, re.S), why


def test_files_are_shipped_and_modules_preimported_on_a_copy():
    Path("main.py").write_text("import sys; print('colorsys' in sys.modules, __file__)\n")
    result = launch("-H", "node1", "--ship", "main.py", "--preimport", "colorsys", PYTHON,
                    "main.py")
    was_imported, path = succeeds(result).split()
    assert was_imported == "True" and not path.startswith(os.getcwd())


def test_a_pool_grows_by_a_copy_of_the_daemon_that_runs_not_of_the_file():
    succeeds(execute(LAUNCHER, "up", "-H", "node0"))
    try:
        with mounted("node0", INSTALLED / "bin", "-t", "tmpfs", "tmpfs"):
            succeeds(convene("grow", "-H", "node1"))
        assert sorted(succeeds(run("--pool", "default", "-n", 2, "--ppn", 1, "hostname")).split()) \
            == ["node0", "node1"]
        copy = copy_on("node1")
        moved = copy.rename(f"{copy}.moved")
        watched = run("--pool", "default", "-n", 2, "--ppn", 1, "--watch", "true")
        moved.rename(copy)
        assert watched.returncode == 125 and "has been removed" in watched.stderr
    finally:
        convene("down")
    wait_until(lambda: not copy.exists(), "the copy to go")


@pytest.mark.parametrize("victims", [
    lambda job: [job.pid, *pids_of("convened", "convene-warden", host="node0")],
    lambda job: pids_of("convened", "convene-warden", host="node1"),
    lambda job: [receiving_shell()]], ids=["the_root", "its_daemon", "its_shell"])
def test_the_copy_goes_after_a_kill(victims):
    job = start("-H", "node1", env={"CONVENE_TMPDIR": os.getcwd()})
    copy = copy_on("node1")
    signal_all(victims(job), signal.SIGKILL)
    Path("go").touch()
    job.wait()
    wait_until(lambda: not copy.exists(), "the copy to go")


def receiving_shell():
    [pid] = [pid for pid in pids_of("sh", host="node1")
             if b"while read" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    return pid


def test_a_copy_that_nothing_could_remove_is_swept_by_the_next_but_a_living_one_is_not():
    place = {"CONVENE_TMPDIR": os.getcwd()}
    job = start("-H", "node1", env=place)
    copy = copy_on("node1")
    succeeds(launch("-H", "node1", "true", env=place))
    assert (copy / "bin/convened").exists()
    everything = [receiving_shell(), *pids_of("convened", "convene-warden", host="node1")]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        signal_all(everything, number)
    assert job.wait() != 0 and copy.exists()
    succeeds(launch("-H", "node1", "true", env=place))
    assert not copy.exists()


@pytest.mark.parametrize("length", [100_000, -100_000], ids=["in_the_daemon", "in_a_side_program"])
def test_a_copy_that_breaks_off_is_an_error_and_goes(length):
    rsh = script("rsh", f'head -c {length} | ssh "$@"')
    result = launch("--rsh", rsh, "-H", "node1", "true", env={"CONVENE_TMPDIR": "/dev/shm"})
    assert result.returncode == 125 and "broke off" in result.stderr


@pytest.mark.parametrize("options, reason", [
    ("noexec,mode=700", "does not let programs run"), ("ro,mode=700", "is not writable"),
    ("size=1m,mode=700", "MiB free"), ("mode=777", "can be changed by other users")])
def test_a_place_that_will_not_do_is_named(options, reason):
    Path("/run/opt/place").mkdir()
    with mounted("node1", "/run/opt/place", "-t", "tmpfs", "-o", options, "tmpfs"):
        result = launch("-H", "node1", "true", env={"CONVENE_TMPDIR": "/run/opt/place"})
        assert succeeds(on("node1", "ls", "-A", "/run/opt/place")) == ""
    assert result.returncode == 125
    assert re.search(f"node1: it lacks convene .* /run/opt/place .*{reason}", result.stderr)
    assert "CONVENE_TMPDIR" in result.stderr


def test_the_next_place_is_tried():
    with mounted("node1", "/run/opt/place", "-t", "tmpfs", "-o", "noexec", "tmpfs"):
        result = launch(*with_prelude("export TMPDIR=/run/opt/place"), "-H", "node1",
                        *NAME_THE_DAEMON)
    assert succeeds(result).startswith("/tmp/convene-copy-node1-")


def test_another_architecture_is_named():
    other = succeeds(execute("linux32", "uname", "-m")).strip()
    result = launch("--rsh", "linux32 ssh", "-H", "node1", "true")
    assert result.returncode == 125
    assert f"its architecture is {other}, not {os.uname().machine}" in result.stderr


@pytest.mark.parametrize("shell", ["tcsh -f", "fish --no-config"])
def test_any_login_shell_and_any_path_will_do(shell):
    odd = Path("/run/opt/it's \\\\ $odd!x")
    place = Path("a 'place' \\\\ !x").absolute()
    place.mkdir()
    rsh = script("rsh", f"""exec nsenter -t "$(cat /mnt/$1.pid)" -n -u -i -m {shell} -c "$2" """)
    with mounted("node0", odd, "--bind", PREFIX), mounted("node2", odd, "--bind", PREFIX):
        result = execute(odd / "bin/convene", "run", "--rsh", rsh, *TWO_HOSTS, *CHAIN,
                         *NAME_THE_DAEMON, env={"CONVENE_TMPDIR": str(place)})
    installed, copy = sorted(succeeds(result).splitlines(), key=lambda path: "-copy-" in path)
    assert installed == f"{odd}/bin/convened" and copy.startswith(f"{place}/convene-copy-node1-")


def test_busybox_is_enough():
    tools = Path("tools").absolute()
    tools.mkdir()
    subprocess.run(["busybox", "--install", "-s", tools], check=True)
    with mounted("node1", Path("/bin/sh").resolve(), "--no-canonicalize", "--bind", tools / "sh"):
        assert "BusyBox" in on("node1", "/bin/sh", "--help").stderr
        result = launch(*with_prelude(f"PATH={tools}"), "-H", "node1", "/bin/hostname")
    assert succeeds(result) == "node1\n"


def test_no_copy_can_travel_without_standard_input():
    result = launch("--rsh", script("deaf", 'exec ssh "$@" </dev/null'), "-H", "node1", "true")
    assert result.returncode == 125 and "no copy can be sent without standard" in result.stderr


@needs_root
def test_a_stranger_cannot_plant_read_or_swap_the_programs():
    def as_stranger(line):
        return on("node1", *as_user(NOBODY), "sh", "-c", line, cwd="/")

    # /dev/shm is open to all, as /tmp is, and each host has its own.
    prefix = Path("/dev/shm/mine")
    bait = "#!/bin/sh\\ntouch /dev/shm/mine/ran\\n"
    succeeds(as_stranger(f"mkdir -p {prefix}/bin && printf '{bait}' >{prefix}/bin/convened && "
                         f"chmod +x {prefix}/bin/convened"))
    with mounted("node0", prefix, "--bind", PREFIX):
        checkup = execute(prefix / "bin/convene", "doctor", "-H", "node1")
        job = Background("run", "-H", "node1", "--name", "far", *STAY,
                         program=prefix / "bin/convene")
        job.await_output("ready")
        copy = copy_on("node1")
        for line in (f"ls {copy}", f"mv {copy} {copy}.old", f"touch {copy}/libexec/convene/x"):
            assert re.search("denied|not permitted", as_stranger(line).stderr)

        # Something cleans /tmp, and the stranger makes the folder again.
        shutil.rmtree(copy)
        inspect = copy / "libexec/convene/convene-inspect"
        succeeds(as_stranger(f"install -D {prefix}/bin/convened {inspect}"))
        why = execute(LAUNCHER, "why", "--stacks", "far")
        finish(job)
    shutil.rmtree(copy, ignore_errors=True)
    prefix.rmdir()
    assert succeeds(on("node1", "sh", "-c", f"ls {prefix}; rm -r {prefix}")) == "bin\n"
    assert "has been removed" in why.stdout + why.stderr
    assert "another user may have put convened there" in checkup.stdout


@needs_root
def test_a_folder_that_is_open_to_all_only_on_the_other_host_is_not_trusted():
    put("node1", INSTALLED / "bin/convened", b"#!/bin/sh\ntouch /run/opt/ran\n")
    succeeds(on("node1", "sh", "-c", f"chmod 1777 /run/opt; chown -R {NOBODY} {INSTALLED}"))
    assert "/convene-copy-" in succeeds(launch("-H", "node1", *NAME_THE_DAEMON))
    assert succeeds(on("node1", "ls", "/run/opt")) == "convene\n"


@needs_root
@pytest.mark.slurm
def test_srun_does_not_start_a_planted_daemon():
    put("node1", INSTALLED / "bin/convened", b"#!/bin/sh\ntouch /run/opt/ran\n")
    succeeds(on("node1", "sh", "-c", f"chmod 1777 /run/opt; chown -R {NOBODY} {INSTALLED}"))
    result = execute("salloc", "-Q", "-w", "node1", LAUNCHER, "run", "true")
    assert result.returncode == 125 and "another user may have put it" in result.stderr, result
    assert succeeds(on("node1", "ls", "/run/opt")) == "convene\n"


def test_doctor_knows_another_build_and_a_machine_that_no_copy_would_run_on():
    put("node1", INSTALLED / "bin/convened", other_build())
    result = execute(LAUNCHER, "doctor", "-H", "node1")
    assert "built from other sources than this one; a launch sends its own" in result.stdout
    Path("fake").mkdir()
    script("fake/uname", "echo riscv")
    result = execute(LAUNCHER, "doctor", "-H", "node1",
                     *with_prelude(f"PATH={os.getcwd()}/fake:$PATH"))
    assert result.returncode == 1 and "cannot run on its riscv" in result.stdout


def test_an_installation_is_never_taken_for_a_copy():
    result = execute(PREFIX / "bin/convened", "--join", "--copy-of", "/elsewhere", input="\n")
    assert result.returncode == 125 and "only for convened's own use" in result.stderr
    assert succeeds(run("-n", 1, "true")) == ""


def test_files_can_be_shipped_to_such_hosts_and_doctor_finds_no_fault():
    script("app", "hostname")
    words = (*TWO_HOSTS, *CHAIN, "--ppn", 1, "--ship", "app", "./app")
    assert sorted(succeeds(launch(*words)).split()) == ["node1", "node2"]
    report = succeeds(execute(LAUNCHER, "doctor", *words))
    assert re.search("note +version +convened is not installed", report) and "Ready" in report
