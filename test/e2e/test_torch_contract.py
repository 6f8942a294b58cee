"""What torchrun promises a script, checked without importing PyTorch."""
import os
import socket
import struct
from pathlib import Path

import pytest

from faults import as_user, needs_root
from harness import PYTHON, Background, convene, execute, run, succeeds, wait_until
from placing import script

pytestmark = pytest.mark.quick
VALIDATE, SET, GET, ADD, WAIT, MULTI_GET, PING = 0, 1, 3, 4, 6, 10, 13
GREETING = struct.pack("=BI", VALIDATE, 0x3C85F7CE)


def text(value):
    return struct.pack("=Q", len(value)) + value


def test_attempts_share_a_run_id_and_count_their_restarts():
    show = ("echo $CONVENE_ARRAY_INDEX $TORCHELASTIC_RESTART_COUNT $TORCHELASTIC_MAX_RESTARTS "
            "$TORCHELASTIC_RUN_ID; test $CONVENE_ATTEMPT = 2")
    result = run("--array", "1-2", "--max-restarts", 2, "sh", "-c", show)
    lines = sorted(line.split()[-4:] for line in result.stdout.splitlines())
    assert [line[:3] for line in lines] == [[i, n, "2"] for i in "12" for n in "012"]
    ids = [line[3] for line in lines]
    assert ids == 3 * ids[:1] + 3 * ids[-1:] and ids[0] != ids[-1]


def test_each_rank_has_an_error_file_that_a_pool_does_not_keep():
    write = 'echo {} >"$TORCHELASTIC_ERROR_FILE" && echo "$TORCHELASTIC_ERROR_FILE"'
    assert convene("up", "-H", "node0:2").returncode == 0
    try:
        output = succeeds(run("--pool", "default", "-n", 2, "sh", "-c", write))
        first, second = map(Path, output.splitlines())
        assert first != second and first.parent.stat().st_mode & 0o077 == 0
        assert not first.exists() and not second.exists()
    finally:
        convene("down")


JOINS = "import torch\ntorch.distributed.init_process_group()"
OWN_PORT = "os.environ['MASTER_PORT'] = '12355'"


def is_served(files, command, *options, env=None):
    """Whether a job with these files has a store. A stand-in for Python says what it finds."""
    for name, source in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(source)
        Path(name).chmod(0o755)
    Path("bin").mkdir()
    for name in ("python", "accelerate"):
        script(f"bin/{name}",
               "echo $TORCHELASTIC_USE_AGENT_STORE $(ss -Hltn sport = :$MASTER_PORT | wc -l)")
    env = {"PATH": f"{os.getcwd()}/bin:{os.environ['PATH']}", **(env or {})}
    output = succeeds(run("-n", 2, *options, *command.split(), env=env))
    return {2 * "True 1\n": True, 2 * "False 0\n": False}[output]


@pytest.mark.parametrize("source, options, env, served", [
    (JOINS, [], {}, True),
    (f"{JOINS}; print(os.environ['MASTER_PORT'])\n# {OWN_PORT}", [], {}, True),
    ("init_process_group(init_method='env://')", [], {}, True),
    ("from accelerate import Accelerator; Accelerator()", [], {}, True),
    ("import torch, vllm", [], {}, False),
    ("import numpy", ["-x", "TORCHELASTIC_USE_AGENT_STORE=True"], {}, True),
    (JOINS, ["-x", "TORCHELASTIC_USE_AGENT_STORE=False"], {}, False),
    (JOINS, [], {"MASTER_PORT": "29500"}, False),
    (JOINS, ["-x", "MASTER_ADDR=node0"], {}, False),
    (f"{JOINS}; {OWN_PORT}", [], {}, False),
    ("init_process_group('gloo', 'tcp://node0:23456')", [], {}, False),
    ("init_process_group(init_method=config.url)", [], {}, False),
    (JOINS + "".join(f"\nimport m{i}" for i in range(1000)), [], {}, False)],
    ids=lambda value: value[:60] if isinstance(value, str) else None)
def test_the_store_is_served_only_to_a_script_that_leaves_it_to_the_launcher(
        source, options, env, served):
    assert is_served({"train.py": source}, "python train.py", *options, env=env) == served


@pytest.mark.parametrize("hidden, served", [(JOINS, True), (f"{JOINS}\n{OWN_PORT}", False)],
                         ids=["joins", "own port"])
@pytest.mark.parametrize("command, files", [
    ("python src/train.py", {"src/train.py": "import os, util as u", "src/util.py": None}),
    ("python -m pkg.train", {"pkg/train.py": "from . import (\n  a,\n  b)", "pkg/b.py": None}),
    ("python -m pkg", {"pkg/__main__.py": "from pkg.a.b import c", "pkg/d/__init__.py": None,
                       "pkg/a/b.py": "from ..d import *\nfrom ..a import b"}),
    ("python train.py", {"train.py": "import far", "lib/far.py": None}),
    ("./job", {"job": "#!/bin/sh\nsh inner", "inner": "python train.py", "train.py": None})])
def test_wrappers_and_imported_modules_count(command, files, hidden, served):
    files = {name: source or hidden for name, source in files.items()}
    assert is_served(files, command, env={"PYTHONPATH": "lib"}) == served


def test_a_file_of_data_is_not_taken_for_a_script():
    assert is_served({"train.py": JOINS, "urls": "tcp://a"}, "python train.py ./urls")


def test_a_launcher_in_a_wrapper_keeps_its_own_port():
    assert not is_served({"job.sh": "accelerate launch train.py", "train.py": JOINS}, "sh job.sh")


@pytest.fixture
def job():
    """A job that stands by while a test talks to its store."""
    show = "echo $(printenv MASTER_ADDR MASTER_PORT) ready; exec sleep 600 # torch.distributed"
    job = Background("run", "-n", 2, "sh", "-c", show)
    job.await_output("ready")
    host, port = job.stdout.split()[:2]
    job.address = host, int(port)
    yield job
    job.process.terminate()
    job.wait()


def call(job, request, greeting=GREETING):
    caller = socket.create_connection(job.address, timeout=60)
    caller.sendall(greeting + request)
    return caller


def reply(caller, size):
    """That many bytes, or fewer if the store hangs up."""
    try:
        return caller.makefile("rb", buffering=0).read(size)
    except ConnectionResetError:
        return b""


def test_a_request_may_come_in_pieces_and_ends_anothers_wait(job):
    waiter = call(job, struct.pack("=BQ", WAIT, 2) + text(b"a") + text(b"b"))
    setter = call(job, b"")
    setter.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in b"".join(bytes([SET]) + text(key) + text(b"1") for key in (b"a", b"b")):
        setter.send(bytes([byte]))
    assert reply(waiter, 1) == b"\0"


def test_a_client_from_before_pytorch_2_2_is_understood(job):
    old = call(job, bytes([ADD - 1]) + text(b"init/") + struct.pack("=q", 5), greeting=b"")
    assert reply(old, 8) == struct.pack("=q", 5)
    assert reply(call(job, bytes([GET]) + text(b"init/")), 9) == text(b"5")


@pytest.mark.parametrize("bad, says", [
    (struct.pack("=BQ", SET, 1 << 60), "the length of a key"),
    (struct.pack("=BQ", WAIT, 1 << 60), "the length of a list"),
    (bytes([200]), "request 200 is not served"),
    (bytes([SET]) + text(b"k") + text(b"x") + bytes([ADD]) + text(b"k") + bytes(8), "cannot add"),
    (bytes([SET]) + text(b"k") + text(bytes(8 << 20)) + struct.pack("=BQ", MULTI_GET, 5000)
     + 5000 * text(b"k"), "more than 1024 MiB")], ids=["key", "list", "code", "sum", "memory"])
def test_a_bad_request_ends_only_its_own_connection(job, bad, says):
    caller = call(job, bad)
    job.await_output(says)
    wait_until(lambda: not reply(caller, 1 << 24), "the store to hang up")
    assert reply(call(job, bytes([PING]) + b"ping"), 4) == b"ping"


@needs_root
def test_the_store_refuses_another_user(job):
    ping = f"""if True:
        import socket
        caller = socket.create_connection({job.address})
        caller.send({GREETING + bytes([PING])} + b"ping")
        assert caller.recv(4) == b"ping" """
    assert job.address[0] == "127.0.0.1"
    assert execute(PYTHON, "-c", ping, cwd="/").returncode == 0
    assert execute(*as_user(65534), PYTHON, "-c", ping, cwd="/").returncode == 1
