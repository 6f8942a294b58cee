"""What the end-to-end tests share. They run on node0 of a cluster that is theirs alone."""
import contextlib
import hashlib
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).resolve().parent / "programs"
PREFIX = Path(os.environ["CONVENE_PREFIX"])
CONVENE = str(PREFIX / "bin/convene")
PEERS = Path(os.environ.get("CONVENE_PEERS", Path.home() / ".cache/convene/peers"))
PYTHON = "/usr/bin/python3"
HOST_LIST = os.environ["TESTNET_HOSTS"]
HOSTS = HOST_LIST.split(",")
# The -fsanitize flag that the installation was built with, if any.
SANITIZE = os.environ.get("CONVENE_TEST_SANITIZE", "").split()
# Seconds: a bound on hangs, never a measure of speed.
PATIENCE = int(os.environ.get("CONVENE_TEST_PATIENCE", 60))


def execute(*command, env=None, timeout=PATIENCE, text=True, **options):
    """Runs a command to its end and captures its output. `env` adds to the environment."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    return subprocess.run([str(word) for word in command], env={**os.environ, **(env or {})},
                          timeout=timeout, text=text, **options)


def convene(*arguments, **options):
    return execute(CONVENE, *arguments, **options)


def run(*arguments, **options):
    return convene("run", *arguments, **options)


def succeeds(result):
    """The output of a command that must succeed and say nothing on standard error."""
    assert result.returncode == 0 and not result.stderr, (result.returncode, result.stderr)
    return result.stdout


def on(host, *command, **options):
    """Runs a command on a host without crossing the network."""
    holder = Path(f"/mnt/{host}.pid").read_text().strip()
    return execute("nsenter", "-t", holder, "-n", "-u", "-i", "-m", "--", *command, **options)


def in_cluster(size, *command, **options):
    """Runs a command on node0 of a new cluster."""
    return execute(TOP / "contrib/testnet", size, *command, **options)


def wait_until(condition, what="the condition", timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return outcome


class Background:
    """A convene command that runs on while a test looks at it. Its output goes to files."""

    def __init__(self, *arguments, env=None, program=CONVENE, **options):
        self._files = [tempfile.NamedTemporaryFile(), tempfile.NamedTemporaryFile()]
        options.setdefault("stdin", subprocess.DEVNULL)
        self.process = subprocess.Popen(
            [str(word) for word in (program, *arguments)], env={**os.environ, **(env or {})},
            stdout=self._files[0], stderr=self._files[1], **options)
        self.pid = self.process.pid

    @property
    def stdout(self):
        return Path(self._files[0].name).read_text(errors="replace")

    @property
    def stderr(self):
        return Path(self._files[1].name).read_text(errors="replace")

    def await_output(self, text, count=1):
        def seen():
            ended = self.process.poll() is not None
            found = (self.stdout + self.stderr).count(text) >= count
            assert found or not ended, f"it ended without {text!r}: {self.stdout}{self.stderr}"
            return found
        wait_until(seen, f"{count} of {text!r}")

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, timeout=PATIENCE):
        return self.process.wait(timeout)


def build(source, *flags, compiler=None):
    """Compiles a file (from programs/, unless the path is absolute) and caches the result."""
    source = PROGRAMS / source
    compiler = compiler or ("gcc" if source.suffix == ".c" else "g++")
    language = [] if source.suffix == ".c" else ["-std=c++20"]
    command = [compiler, *language, "-g", "-pthread", str(source), *map(str, flags)]
    inputs = [source, *sorted(source.parent.glob("*.h")), *sorted(PREFIX.glob("include/*/*"))]
    digest = hashlib.sha256(repr(command).encode() + b"".join(map(Path.read_bytes, inputs)))
    program = PREFIX.parent / "test-programs" / digest.hexdigest()[:12] / source.stem
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        handle, partial = tempfile.mkstemp(dir=program.parent)
        os.close(handle)
        result = execute(*command, "-o", partial, timeout=5 * PATIENCE)
        assert result.returncode == 0, result.stderr
        os.chmod(partial, 0o755)
        os.rename(partial, program)
    return str(program)


def pkg_config(*packages):
    return shlex.split(succeeds(execute("pkg-config", "--cflags", "--libs", *packages,
                                        env={"PKG_CONFIG_PATH": str(PREFIX / "lib/pkgconfig")})))


def build_native(source, package="convene"):
    return build(source, *pkg_config(package), *SANITIZE)


def processes():
    """{pid: name} for the living processes of the whole cluster."""
    found = {}
    for stat in (Path("/proc", pid, "stat") for pid in os.listdir("/proc") if pid.isdigit()):
        try:
            head, _, tail = stat.read_text(errors="replace").rpartition(") ")
        except OSError:
            continue
        if tail and tail[0] not in "ZX":
            found[int(stat.parent.name)] = head.partition(" (")[2]
    return found


def host_of(pid):
    space = os.readlink(f"/proc/{pid}/ns/uts")
    return next(host for host in HOSTS if space == os.readlink(f"{_holder(host)}/ns/uts"))


def pids_of(*names, host=None):
    found = []
    for pid, name in processes().items():
        with contextlib.suppress(OSError):  # it has just ended
            if name in names and host in (None, host_of(pid)):
                found.append(pid)
    return found


def daemon_on(host):
    """The pid of the one daemon on a host. Its children have its name too, until they exec."""
    def only_one():
        pids = pids_of("convened", host=host)
        return len(pids) == 1 and pids[0]
    return wait_until(only_one, f"a single daemon on {host}")


def await_recorder():
    """The pid of a pool's recorder, for whose start `convene up` does not wait."""
    [pid] = wait_until(lambda: pids_of("convene-recorde"), "the pool's recorder")
    return pid


def shared_memory():
    """Everything in each host's /dev/shm, where the run directories are too."""
    return {path for host in HOSTS for path in Path(f"{_holder(host)}/root/dev/shm").iterdir()}


def _holder(host):
    return "/proc/" + Path(f"/mnt/{host}.pid").read_text().strip()
