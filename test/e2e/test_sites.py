"""Sites as they are: old kernels, containers, firewalls, and starters that are not ssh."""
import os
import re
from pathlib import Path

import pytest

import mpis
from faults import CHAIN, as_user, needs_root
from harness import (CONVENE, HOST_LIST, HOSTS, PREFIX, PYTHON, Background, build, convene, execute,
                     on, processes, run, succeeds)
from test_reach import script

FOUR_RANKS = ("-H", "node1,node2", "--ppn", 2)


def assert_four_said_hello(result):
    assert result.returncode == 0, result.stderr
    assert sorted(re.findall(r"^rank (\d) of 4 on (\w+) with 2 local", result.stdout, re.M)) == [
        ("0", "node1"), ("1", "node1"), ("2", "node2"), ("3", "node2")]


@pytest.mark.parametrize("system, error", [("old-kernel", "38"), ("old-docker", "1")])
def test_ranks_start_without_close_range_and_get_no_stray_descriptor(system, error):
    restricted = (build("restricted.c"), system)
    close_range = "import ctypes as c; c.CDLL(None, use_errno=True).syscall(436, 99, 99, 0); " \
                  "print(c.get_errno())"
    assert succeeds(execute(*restricted, PYTHON, "-c", close_range)).strip() == error
    with open("stray", "w") as stray:
        result = execute(*restricted, CONVENE, "run", "-H", HOST_LIST, "--ppn", 2, "--bind-to",
                         "numa", "--membind", "ls", "-m", "/proc/self/fd",
                         pass_fds=[stray.fileno()])
    assert succeeds(result) == "0, 1, 2, 3, 60\n" * 6  # ls opens 3, and 60 is PMI's


@pytest.mark.parametrize("mpi", mpis.DEBIAN)
def test_mpi_runs_under_dockers_profile_on_an_old_kernel(mpi):
    assert_four_said_hello(execute(build("restricted.c"), "old-kernel", CONVENE, "run", *FOUR_RANKS,
                                   mpi.build("mpi_hello.c"), env=mpi.env))


@pytest.mark.parametrize("mpi", mpis.DEBIAN)
def test_each_rank_runs_in_a_container(mpi):
    """The image has this machine's libraries and the program, but no convene."""
    image = Path("image").absolute()
    for folder in ("app", "dev", "etc/alternatives", "etc/openmpi", "proc", "sys", "tmp", "usr"):
        (image / folder).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (image / name).symlink_to(f"usr/{name}")
    (image / "etc/hosts").touch()
    Path("empty").mkdir()
    for source, name in ((mpi.build("mpi_hello.c"), "hello"),
                         (build("no_ucx_disconnect.c", "-shared", "-fPIC"), "preload.so")):
        succeeds(execute("cp", source, image / "app" / name))
    preload = ["--set-env=LD_PRELOAD=/app/preload.so"] if mpi.env else []
    assert_four_said_hello(run(
        *FOUR_RANKS, "ch-run", "--join", "--no-passwd", "--private-tmp", *preload, "-b", "/usr",
        "-b", "/etc/alternatives", "-b", "/etc/openmpi", image, "--", "/app/hello",
        env={"USER": "root"}))


@pytest.fixture
def firewall():
    """Each host takes new connections on eth0 only at ports 50000 to 50010."""
    rules = """table inet site { chain input { type filter hook input priority 0;
        iifname eth0 tcp flags & (syn | ack) == syn tcp dport != 50000-50010 reject with tcp reset;
    }; }\n"""
    for host in HOSTS:
        succeeds(on(host, "nft", "-f", "-", input=rules))
    yield
    for host in HOSTS:
        on(host, "nft", "delete", "table", "inet", "site")


def test_every_spelling_of_a_port_range_passes_a_firewall(firewall):
    def hosts(*words, **variables):
        return convene(*words, "-n", 2, "hostname", env=variables)

    mpiexec = ("mpiexec", "-host", "node1,node2")
    for result in (
            hosts("run", "-H", "node1,node2", *CHAIN, "--ports", "50000-50010"),
            hosts("run", "-H", "node1,node2", MPIEXEC_PORT_RANGE="50000:50010"),
            *(hosts(*mpiexec, **{name: "50000:50010"}) for name in (
                "MPIEXEC_PORT_RANGE", "MPIEXEC_PORTRANGE", "I_MPI_PORT_RANGE")),
            hosts(*mpiexec, OMPI_MCA_oob_tcp_dynamic_ipv4_ports="50000-50010"),
            hosts(*mpiexec, "--prtemca", "oob_tcp_dynamic_ipv4_ports", "50000-50010")):
        assert sorted(succeeds(result).split()) == ["node1", "node2"]
    blocked = hosts("run", "-H", "node1,node2", "--ports", "40000-40010")
    assert blocked.returncode == 125 and "firewall" in blocked.stderr


@pytest.mark.parametrize("words, variables", [
    (["-iface", "ib7"], {}), (["--mca", "oob_tcp_if_include", "ib7"], {}),
    ([], {"OMPI_MCA_oob_tcp_if_include": "ib7"})])
def test_every_spelling_of_an_interface_reaches_the_daemons(words, variables):
    result = convene("mpiexec", *words, "-host", "node1", "-n", 1, "true", env=variables)
    assert result.returncode == 125 and "no interface that fits 'ib7'" in result.stderr


# As pbs_tmrsh does: no shell, no input, no environment, and the output goes elsewhere.
TMRSH = """host=$1; shift; exec nsenter -t "$(cat /mnt/$host.pid)" -n -u -i -m -- \
    env -i HOME="$HOME" PATH=/usr/bin:/bin nice -n 0 "$@" </dev/null >/dev/null 2>&1"""


@pytest.mark.parametrize("name, text, logins", [
    ("pbs_tmrsh", TMRSH, 1), ("wrapped", TMRSH, 3), ("deaf", 'exec ssh "$@" </dev/null', 2)],
    ids=["pbs_tmrsh", "wrapped", "deaf"])
def test_a_starter_need_not_give_standard_input(name, text, logins, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    rsh = script(name, f"""echo "$1" >>{tmp_path}/logins
        cat {home}/.convene* >>{tmp_path}/lines 2>/dev/null\n{text}""")
    job = Background("run", "--rsh", rsh, "-H", "node1,node2", *CHAIN, "sh", "-c",
                     "echo ready; until [ -e go ]; do sleep 0.02; done", env={"HOME": str(home)})
    job.await_output("ready", 2)
    line = Path("lines").read_text().split()[1]
    arguments = b"".join(Path(f"/proc/{pid}/cmdline").read_bytes()
                         for pid, program in processes().items() if program.startswith("convene"))
    assert b"--bootstrap" in arguments and line[20:60].encode() not in arguments
    assert not list(home.glob(".convene*"))
    Path("go").touch()
    assert (job.wait(), job.stderr) == (0, "")
    assert Path("logins").read_text().split() == ["node1"] * logins + ["node2"] * logins


def test_without_standard_input_the_home_must_be_shared():
    result = run("--rsh", script("deaf", 'exec ssh "$@" </dev/null'), "-H", "node1", "true",
                 env={"HOME": "/run"})
    assert result.returncode == 125 and "must share the home directory" in result.stderr
    assert not list(Path("/run").glob(".convene*"))


@needs_root
def test_the_bootstrap_file_is_private_and_a_strangers_is_refused(tmp_path):
    rsh = script("pbs_tmrsh", f"""file=$(echo /mnt/.convene-bootstrap-*)
        {" ".join(as_user(65534))} cat $file >{tmp_path}/stolen 2>&1
        chown 65534 $file; shift; exec "$@" """)
    result = run("--rsh", rsh, "-H", "node1", "true", env={"HOME": "/mnt"})
    assert "Permission denied" in Path("stolen").read_text()
    assert result.returncode == 125 and "must be a file of this user" in result.stderr
    Path("open").write_text("")
    os.chmod("open", 0o644)
    assert "no other can read" in execute(PREFIX / "bin/convened", "--join", "--bootstrap",
                                          "open").stderr
