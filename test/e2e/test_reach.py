"""Reaching other hosts: with the cluster's stand-in for ssh, and with a real sshd."""
import os
import shutil
import socket
from pathlib import Path

import pytest

from faults import assert_first_message
from harness import (CONVENE, HOST_LIST, HOSTS, PEERS, PREFIX, Background, execute, on, run,
                     succeeds, wait_until)
from terminal import Terminal

any_ssh = pytest.mark.parametrize("ssh", ["stand-in", pytest.param("real", marks=pytest.mark.sshd)])
HOSTNAMES = ("run", "-H", HOST_LIST, "-n", 3, "hostname")


def script(name, text):
    path = Path(name).absolute()
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@any_ssh
def test_arguments_variables_and_input_cross_ssh(ssh):
    result = run("-H", "node1,node2", "--stdin", "all", "sh", "-c", 'echo "$(cat)|$ODD|$1|$2|"',
                 "-", "", "'a' $b", env={"ODD": "x  y"}, input="typed")
    assert succeeds(result) == "typed|x  y||'a' $b|\n" * 2


@any_ssh
def test_the_daemon_is_found_beside_the_launcher(ssh):
    assert execute("ssh", "node1", "command -v convened").stdout == ""
    prefix = Path("it's my $prefix")
    (prefix / "bin").mkdir(parents=True)
    for program in ("convene", "convened"):
        shutil.copy(PREFIX / "bin" / program, prefix / "bin")
    (prefix / "libexec").symlink_to(PREFIX / "libexec")
    os.symlink(prefix / "bin/convene", "link")
    assert sorted(succeeds(execute("./link", *HOSTNAMES)).split()) == HOSTS


@pytest.fixture
def interfaces_that_lead_nowhere():
    """node0 gets an address with no route to it, one that swallows packets, and one like Docker's,
    which every host has."""
    for host in HOSTS:
        extra = ["10.1.0.1/24", "10.2.0.1/24"] if host == "node0" else []
        setup = ["link add dead0 type bridge", "link set dead0 up",
                 *(f"addr add {address} dev dead0" for address in [*extra, "172.17.0.1/16"])]
        if host != "node0":
            setup.append("route add 10.2.0.0/24 dev dead0")
        succeeds(on(host, "ip", "-batch", "-", input="\n".join(setup) + "\n"))
    yield
    for host in HOSTS:
        on(host, "ip", "link", "del", "dead0")


@any_ssh
def test_an_unknown_name_and_dead_interfaces_need_no_flag(ssh, interfaces_that_lead_nowhere):
    result = execute("unshare", "--uts", "sh", "-c", 'hostname laptop && exec "$@"', "-",
                     CONVENE, "run", "-H", "node1,node2", "hostname")
    assert sorted(succeeds(result).split()) == ["node1", "node2"]


@any_ssh
def test_a_banner_is_ignored(ssh):
    noisy = script("noisy", 'echo Authorised users only >&2; printf "Welcome"; exec ssh "$@"')
    result = run("--rsh", noisy, *HOSTNAMES[1:])
    assert sorted(succeeds(result).split()) == HOSTS


@any_ssh
def test_an_unknown_host_is_named(ssh):
    result = run("-H", "node1,nowhere", "sleep", 600)
    assert result.returncode == 125
    assert "nowhere" in result.stderr.splitlines()[0] and "resolve" in result.stderr


@pytest.mark.sshd
@pytest.mark.parametrize("setting, says", [("UserKnownHostsFile=/dev/null", "Host key"),
                                           ("PubkeyAuthentication=no", "Permission denied")])
def test_ssh_asks_no_question(setting, says):
    with Terminal(CONVENE, "run", "--rsh", f"ssh -o {setting}", "-H", "node1", "true") as terminal:
        assert terminal.wait() == 125
        assert "node1" in terminal.screen and says in terminal.screen


@pytest.mark.sshd
@pytest.mark.parametrize("client", [
    "/usr/bin/ssh", pytest.param(PEERS / "openssh/bin/ssh", marks=pytest.mark.peer("openssh"))],
    ids=["debian", "openssh10"])
def test_a_login_that_sshd_turns_away_is_tried_again(client):
    def fill_sshd():
        # By default it takes 100 logins at a time, and refuses some from the tenth on.
        while len(unfinished) < 100:
            caller = socket.create_connection(("node1", 22))
            if caller.recv(4) == b"SSH-":
                unfinished.append(caller)

    ssh = script("ssh", f'{client} -F /mnt/sshd/ssh_config "$@" || {{ touch refused; exit 255; }}')
    unfinished = []
    try:
        fill_sshd()
        job = Background("run", "--rsh", ssh, "-H", "node1", "hostname")
        wait_until(Path("refused").exists, "a refusal")
    finally:
        for caller in unfinished:
            caller.shutdown(socket.SHUT_WR)
    assert (job.wait(), job.stdout) == (0, "node1\n"), job.stderr


def test_a_login_that_is_always_turned_away_has_a_cause():
    result = run("--rsh", script("mute", "exit 255"), "-H", "node1", "true")
    assert result.returncode == 125 and "MaxStartups" in result.stderr


@any_ssh
@pytest.mark.parametrize("limit", ["30d", "10000d"])
def test_a_long_dead_after_works(ssh, limit):
    assert succeeds(run("--dead-after", limit, "-H", "node1", "hostname")) == "node1\n"


def test_a_slow_launch_shows_what_it_waits_for():
    slow = script("slow", f'case "$*" in *node2*) until [ -e {os.getcwd()}/go ]; do sleep 0.05; '
                  'done; esac; exec ssh "$@"')
    with Terminal(CONVENE, "run", "--rsh", slow, *HOSTNAMES[1:-1], "true") as terminal:
        terminal.expect("2 of 3 hosts are up; waiting for node2")
        Path("go").touch()
        assert terminal.wait() == 0
        assert terminal.screen.endswith("\r\x1b[K")


def test_a_login_that_hangs_is_given_up_with_its_last_words():
    stuck = script("stuck", "echo Approve this login on your phone >&2; exec sleep 600")
    result = run("--rsh", stuck, "--dead-after", 1, "-H", "node1", "true")
    assert result.returncode == 125
    assert_first_message(result.stderr, "on node1: it has not answered .*Approve this login")


def test_ctrl_c_ends_a_launch_that_hangs():
    stuck = script("stuck", "exec sleep 600")
    with Terminal(CONVENE, "run", "--rsh", stuck, "-H", "node1", "true") as terminal:
        terminal.expect("waiting for node1")
        terminal.type("\x03")
        assert terminal.wait() == 130
