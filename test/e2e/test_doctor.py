"""convene doctor. A faulty host is an --rsh command that alters the remote shell."""
import json
import os
import re
import resource
import shutil
from pathlib import Path

import pytest

import mpis
from harness import CONVENE, HOST_LIST, HOSTS, PREFIX, build, convene, execute, on, succeeds
from placing import script


def with_shell(prelude):
    return "--rsh", script("rsh", f"exec ssh \"$1\" '{prelude};' \"$2\"")


def findings(*arguments, **options):
    """{(host, check): "verdict: text; remedy"}"""
    result = convene("doctor", "--json", *arguments, **options)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1) and not result.stderr
    assert report["ok"] == all(each["verdict"] != "problem" for each in report["findings"])
    return {(each["host"], each["check"]): "{verdict}: {text}; {remedy}".format(**each)
            for each in report["findings"]}


@pytest.mark.parametrize("mpi, family", [(mpis.OPENMPI4, "Open MPI"), (mpis.MPICH4, "MPICH")],
                         ids=["openmpi", "mpich"])
def test_healthy_hosts_are_folded_and_the_mpi_is_named(mpi, family):
    report = succeeds(convene("doctor", "-H", HOST_LIST, mpi.build("mpi_hello.c")))
    assert "node1, node2\n" in report and family in report and "problem" not in report
    assert "the daemons start and connect" in report


def test_without_hosts_it_checks_this_one():
    assert findings()["node0", "version"].startswith("ok: convene")


def test_options_may_follow_a_program_that_has_no_arguments():
    assert ("node1", "program") in findings("true", "-H", "node1")
    assert ("node1", "program") not in findings("true", "x", "-H", "node1")


def test_an_unreachable_host_does_not_hide_the_others():
    found = findings("-H", "node1,node9")
    assert found["node1", "ssh"].startswith("ok")
    assert found["node9", "ssh"].startswith("problem: ssh: Could not resolve hostname node9")
    assert "/etc/hosts" in found["node9", "ssh"]


def test_a_silent_host_is_given_up():
    found = findings("-H", "node1", "--timeout", 0.2, "--rsh", script("rsh", "exec sleep 60"))
    assert found["node1", "ssh"].startswith("problem: no answer")


def test_a_missing_ssh_is_named():
    assert "cannot run absent" in findings("-H", "node1", "--rsh", "absent")["node1", "ssh"]


def test_shell_noise_is_a_warning_and_is_made_safe():
    found = findings("-H", "node1", *with_shell(r'printf "\033[1mWelcome"'))
    assert found["node1", "shell"].startswith(r"warning: prints '\x1b[1mWelcome'")
    assert found[None, "launch"].startswith("ok")


def test_a_shell_that_eats_input_is_a_problem():
    found = findings("-H", "node1", *with_shell("cat >/dev/null"))
    assert found["node1", "shell"].startswith("problem: standard input")


@pytest.mark.parametrize("stand_in, text", [("echo convened 0.0.1", "is convened 0.0.1, but"),
                                            ("echo no libx.so >&2", "does not run")])
def test_another_daemon_is_only_a_note_over_ssh(stand_in, text):
    daemon = script("convened", stand_in)
    swap = f"s|{PREFIX}/bin/convened|{daemon}|"
    rsh = script("rsh", f'exec ssh "$1" "$(printf %s "$2" | sed "{swap}")"')
    found = findings("-H", "node1", "--rsh", rsh)["node1", "version"]
    assert found.startswith("note") and text in found and "a launch sends its own" in found


def test_it_works_where_there_is_no_daemon():
    shutil.copy(CONVENE, "convene")
    result = execute("./convene", "doctor", "-H", "node0,node1")
    assert result.returncode == 1
    assert re.findall(r"(\w+) +version +convened is not installed", result.stdout) == [
        "problem", "note"]


def test_low_limits_are_named():
    def lower():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    found = findings(preexec_fn=lower)["node0", "limits"]
    assert found.startswith("warning: only 256 open files") and "nofile" in found


def test_a_program_and_a_directory_that_only_this_host_has(monkeypatch):
    home = Path("/run/doctor")
    home.mkdir()
    try:
        monkeypatch.chdir(home)
        script("my app", "true")
        found = findings("-H", "node0,node1", "./my app")
    finally:
        shutil.rmtree(home)
    assert found["node0", "program"].startswith("ok")
    assert found["node1", "program"].startswith("problem: ./my app was not found")
    assert found["node1", "directory"].startswith("problem: /run/doctor is missing")


@pytest.fixture
def project(monkeypatch):
    """A folder of which each host has its own copy. Gives a way to run a command in one."""
    home = Path("/run/project")

    def change(host, command):
        succeeds(on(host, "sh", "-c", f"mkdir -p {home}; cd {home}; {command}"))

    for host in HOSTS:
        change(host, "echo import model >train.py; touch model.py 'my data'; cp /bin/true app")
    monkeypatch.chdir(home)
    yield change
    for host in HOSTS:
        change(host, f"rm -r {home}")


def test_a_script_that_differs_is_named_with_its_hosts(project):
    command = ("-H", "node1,node2", "--ppn", 2, "--label", "python3", "train.py", "--json")
    assert "Ready" in succeeds(convene("doctor", *command))
    project("node2", "echo older >>train.py")
    found = findings(*command)
    assert ("node1", "files") not in found
    assert found["node2", "files"].startswith(
        "problem: train.py differs from the one on node0; launch with --ship train.py")
    project("node1", "rm model.py")
    assert "problem: model.py is missing, though node0" in findings(*command)["node1", "files"]


def test_a_program_or_an_argument_that_differs_is_a_warning(project):
    project("node1", "echo >>app; echo >>'my data'")
    found = findings("-H", "node2", "true", ":", "-H", "node1", "./app", "--in=my data")
    assert found["node1", "program"].startswith("warning: app differs from the one on node0")
    assert "--ship 'my data'" in found["node1", "files"]
    assert found["node2", "program"].endswith("/true; None")


def test_with_ship_it_names_what_would_not_be_among_the_copies(project):
    project("node1", "rm -r $PWD")
    command = ("-H", "node1", "python3", "train.py")
    assert findings("--ship", "train.py", *command)[None, "ship"] == (
        "problem: model.py will not be among the copies; add --ship model.py")
    assert "Ready" in succeeds(convene("doctor", "--ship", ".", *command))
    assert "Ready" in succeeds(convene("doctor", "--ship", "app", "-H", "node1", "./app"))


def test_the_directory_has_the_name_that_a_launch_would_use():
    link = Path("/run/only-here")
    link.symlink_to(Path.cwd())
    try:
        found = findings("-H", "node1", env={"PWD": str(link)})
    finally:
        link.unlink()
    assert found["node1", "directory"].startswith(f"problem: {link} is missing")


def test_a_program_is_looked_for_as_a_launch_would():
    script("nearby", "true")
    assert findings("nearby")["node0", "program"].startswith("ok: ./nearby")


def test_a_program_that_cannot_run():
    Path("plain").write_text("")
    assert "chmod +x" in findings("./plain")["node0", "program"]
    Path(script("windows", "")).write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    assert "dos2unix" in findings("./windows")["node0", "program"]


def test_a_missing_library_is_looked_for_as_a_rank_would():
    shutil.copy(build("no_ucx_disconnect.c", "-shared", "-fPIC"), "libextra.so")
    Path("main.c").write_text("int main(void) { return 0; }")
    succeeds(execute("gcc", "main.c", "-L.", "-Wl,--no-as-needed", "-lextra"))
    assert "lacks libextra.so" in findings("-H", "node1", "./a.out")["node1", "program"]
    found = findings("-H", "node1", "./a.out", env={"LD_LIBRARY_PATH": os.getcwd()})
    assert found["node1", "program"].startswith("ok")


@pytest.mark.sshd
def test_real_ssh():
    assert findings("-H", HOST_LIST, "true")[None, "launch"].startswith("ok")
    assert "ssh-copy-id guest@node1" in findings("-H", "guest@node1")["node1", "ssh"]


@pytest.mark.slurm
def test_in_an_allocation_it_uses_srun():
    report = succeeds(execute("salloc", "-Q", "-N3", CONVENE, "doctor", "true"))
    assert ", ".join(HOSTS) in report and "srun" in report and "Ready" in report
