"""The links between daemons: who gets in, what can be done to the bytes, and the secret."""
import base64
import contextlib
import os
import select
import socket
import threading
from pathlib import Path

import msgpack
import pytest

from faults import CHAIN, SIX_RANKS, WAIT, assert_first_message, finishes, scripted, start_waiting
from harness import PATIENCE, PREFIX, Background, on, processes, run, shared_memory, succeeds

pytestmark = pytest.mark.quick
MARKER = "convene-bootstrap-1 "
GREETING_SIZE = 72


def parse_bootstrap(text):
    return msgpack.unpackb(bytes.fromhex(text.partition(MARKER)[2].split()[0]))


def start_by_hand():
    """A job with a rank on node1, whose daemon is left for the test to start."""
    job = Background("run", "--launcher", "manual", "-H", "node1", scripted("native"), WAIT,
                     env={"PRIVATE": "not for the wire"})
    job.await_output(MARKER)
    return job, parse_bootstrap(job.stdout)


def join(bootstrap, *options, **changes):
    line = MARKER + msgpack.packb({**bootstrap, **changes}).hex() + "\n"
    return on("node1", PREFIX / "bin/convened", "--join", *options, input=line)


@contextlib.contextmanager
def meanwhile(function, *arguments, **options):
    thread = threading.Thread(target=function, args=arguments, kwargs=options, daemon=True)
    thread.start()
    yield
    thread.join(PATIENCE)


def connect(bootstrap):
    return socket.create_connection(("node0", bootstrap["port"]), timeout=PATIENCE)


def answer_to(bootstrap, data):
    """All that the tree's port says before it hangs up."""
    answer = b""
    with connect(bootstrap) as connection, contextlib.suppress(ConnectionError):
        connection.sendall(data)
        while more := connection.recv(4096):
            answer += more
    return answer


class Relay:
    """Stands between node1's daemon and the root, and records what passes."""

    def __init__(self, bootstrap):
        self.bootstrap = bootstrap
        self.listener = socket.create_server(("node0", 0))
        self.port = self.listener.getsockname()[1]
        self.upward = self.downward = b""
        self.alter = bytes  # applied to what goes up

    def serve(self):
        with self.listener, self.listener.accept()[0] as child, connect(self.bootstrap) as parent, \
                contextlib.suppress(ConnectionError):
            while data := (source := select.select([child, parent], [], [])[0][0]).recv(1 << 20):
                if source is child:
                    self.upward += data
                    parent.sendall(self.alter(data))
                else:
                    self.downward += data
                    child.sendall(data)


@contextlib.contextmanager
def relayed_job():
    job, bootstrap = start_by_hand()
    relay = Relay(bootstrap)
    with meanwhile(relay.serve), meanwhile(join, bootstrap, port=relay.port):
        job.await_output("ready")
        yield job, relay


@pytest.mark.parametrize("alter", [
    lambda data: data[:-1] + bytes([data[-1] ^ 1]), lambda data: data * 2,
    lambda data: data[1:]], ids=["changed", "replayed", "cut"])
def test_a_record_that_was_tampered_with_ends_the_link(alter):
    with relayed_job() as (job, relay):
        relay.alter = alter  # of the next heartbeat: a job's last record would be believed once
        assert job.wait() == 125
        assert_first_message(job.stderr, "node1: a frame was changed or replayed")


def test_a_recording_shows_nothing_and_opens_nothing():
    with relayed_job() as (job, relay):
        assert len(answer_to(relay.bootstrap, relay.upward)) <= GREETING_SIZE
        finishes(job, 1)
    assert len(relay.downward) > len(str(os.environ)) / 2
    for text in (b"not for the wire", b"ready", b"node1", relay.bootstrap["secret"]):
        assert text not in relay.upward + relay.downward


def test_strangers_get_nothing_and_cannot_keep_a_daemon_out():
    job, bootstrap = start_by_hand()
    for data in (b"GET / HTTP/1.1\r\n\r\n", b"CNVN" + bytes(100), b"CNVLINK2" + bytes(64),
                 b"CNVLINK2" + b"\xff" * 2**22):
        assert answer_to(bootstrap, data) == b""

    crowd, has_joined = [], threading.Event()

    def knock():
        crowd.append(connect(bootstrap))
        crowd[-1].sendall(b"CNVLINK2"[:len(crowd) % 9])
        if len(crowd) > 600:
            crowd.pop(0).close()

    def keep_knocking():
        while not has_joined.wait(0.001):
            knock()

    for _ in range(600):
        knock()
    with meanwhile(join, bootstrap):
        with meanwhile(keep_knocking):
            try:
                job.await_output("ready")
            finally:
                has_joined.set()
        finishes(job, 1)
    for connection in crowd:
        connection.close()


def test_a_daemon_with_another_secret_is_turned_away():
    job, bootstrap = start_by_hand()
    attempt = join(bootstrap, secret=bytes(32))
    assert attempt.returncode == 125 and "cannot reach the parent" in attempt.stderr
    with meanwhile(join, bootstrap):
        finishes(job, 1)


def test_a_daemon_of_another_version_is_told_so():
    job, bootstrap = start_by_hand()
    assert answer_to(bootstrap, b"CNVLINK1" + bytes(64)) == b"CNVLINK2"
    with socket.create_server(("node0", 0)) as newer:
        def answer():
            with contextlib.suppress(OSError):
                while True:
                    with newer.accept()[0] as child:
                        child.recv(GREETING_SIZE)
                        child.sendall(b"CNVLINK3")
        with meanwhile(answer):
            attempt = join(bootstrap, port=newer.getsockname()[1])
            newer.shutdown(socket.SHUT_RDWR)
    assert attempt.returncode == 125 and "another version of convene" in attempt.stderr
    with meanwhile(join, bootstrap):
        finishes(job, 1)


def test_a_daemon_that_is_not_expected_is_told_why():
    job, bootstrap = start_by_hand()
    assert "expects no host named 'stray'" in join(bootstrap, "--name", "stray").stderr
    with meanwhile(join, bootstrap):
        job.await_output("ready")
        assert "node1 has already joined" in join(bootstrap).stderr
        finishes(job, 1)


def test_the_secret_is_in_no_argument_environment_log_or_file(tmp_path):
    rsh = tmp_path / "rsh"
    rsh.write_text(f'#!/bin/sh\ncat /dev/stdin >{tmp_path}/overheard\nexec ssh "$@"\n')
    rsh.chmod(0o755)
    job = Background("run", *SIX_RANKS, *CHAIN, "--rsh", rsh, "--report", "report",
                     scripted("pmix"), WAIT, env={"CONVENE_LOG": "debug"})
    job.await_output("ready\n", 6)
    secret = parse_bootstrap(Path("overheard").read_text())["secret"]
    Path("overheard").unlink()
    assert len(secret) == 32

    seen = []
    paths = [Path(f"/proc/{pid}/{name}") for pid in processes() for name in ("cmdline", "environ")]
    for path in paths + [path for top in shared_memory() for path in top.rglob("*")]:
        with contextlib.suppress(OSError):
            seen.append(path.read_bytes())
    Path("go").touch()
    assert job.wait() == 0 and "has joined" in job.stderr
    seen += [path.read_bytes() for top in (tmp_path, Path(os.environ["XDG_STATE_HOME"]))
             for path in top.rglob("*") if path.is_file()]
    everything = b"".join(seen) + (job.stdout + job.stderr).encode()
    for form in (secret, secret.hex().encode(), base64.b64encode(secret[:30])):
        assert form not in everything


def listening_on(host):
    return [line.split()[3] for line in on(host, "ss", "-Hltnp").stdout.splitlines()
            if '"convened"' in line and "127.0.0.1" not in line]  # that is PMIx's


def test_daemons_listen_where_they_are_told_to():
    job = start_waiting("native", *CHAIN, "--interface", "eth0", "--ports", "21000-21001")
    assert listening_on("node0") + listening_on("node1") == ["10.213.0.1:21000", "10.213.0.2:21000"]
    succeeds(run("-H", "node1", "--interface", "10.213.0.0/24", "--ports", "21000-21001", "true"))
    full = run("-H", "node1", "--ports", 21000, "true")
    assert full.returncode == 125 and "any port from 21000 to 21000" in full.stderr
    finishes(job)


@pytest.mark.parametrize("option, value, message", [
    ("--interface", "ib7", "node0 has no interface that fits 'ib7'"),
    ("--interface", "^lo,^10.0.0.0/8", "no interface that fits"),
    ("--ports", "30-20", "'30-20' is not a range of ports"),
    ("--ports", "1-65536", "not a range of ports")])
def test_a_place_to_listen_that_there_is_not_is_refused(option, value, message):
    result = run("-H", "node1", option, value, "true")
    assert result.returncode == 125 and message in result.stderr
