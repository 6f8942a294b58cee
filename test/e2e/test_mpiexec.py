"""convene-mpiexec, beside the launchers whose flags it takes."""
import json
import os
import re
from pathlib import Path

import pytest

import mpis
from harness import PATIENCE, PROGRAMS, execute, succeeds
from placing import MPIEXEC, TWO_SOCKETS, WHERE, by_rank, refusal, script

HYDRA = ["mpiexec.mpich"]
OPEN_MPI = ["mpirun.openmpi", "--allow-run-as-root"]
# Stands for the program in a command line.
REPORT = [*WHERE[:2], WHERE[2] + " $(pwd) $A/$B/$OMPI_MCA_btl"]


def words(line):
    return [part for word in line.split() for part in (REPORT if word == "APP" else [word])]


def mpiexec(line, **options):
    return execute(MPIEXEC, *words(line), **options)


def cpus(line):
    plan = succeeds(mpiexec(f"--dry-run --json {line} true", env=TWO_SOCKETS))
    return [rank["cpus"] for rank in json.loads(plan)["ranks"]]


@pytest.fixture(autouse=True)
def files():
    Path("hydra.hosts").write_text("node1:2\nnode2\n")
    Path("ompi.hosts").write_text("node1 slots=2\nnode2 slots=1\n")
    Path("programs").write_text(f"# two programs\n-n 1 -env A 1 {script('app', REPORT[2])}\n"
                                "-n 2 -env B 2 ./app\n")


@pytest.mark.parametrize("peer, line", [
    (HYDRA, "-hosts node1,node2 -n 4 APP"),
    (HYDRA, "-hosts node1,node2 -ppn 2 APP"),
    (HYDRA, "-hosts node1,node2 -ppn 2 -np 5 APP"),
    (HYDRA, "-f hydra.hosts -n 5 APP"),
    (HYDRA, "-machinefile hydra.hosts APP"),
    (HYDRA, "-genvall -genv A 1 -env B 2 -wdir /usr -n 1 APP : -n 2 APP"),
    (HYDRA, "-configfile programs"),
    (HYDRA, "-l -n 2 APP"),
    (OPEN_MPI, "--host node1,node2 --oversubscribe -np 4 APP"),
    (OPEN_MPI, "-H node1:2,node2:2 -N 1 APP"),
    (OPEN_MPI, "--hostfile ompi.hosts --map-by node APP"),
    (OPEN_MPI, "-host node1:2,node2:2 --map-by ppr:2:node --bind-to none -n 3 APP"),
    (OPEN_MPI, "-machinefile ompi.hosts --npernode 1 -x A=1 -x B --mca btl self -wdir /usr APP"),
    (OPEN_MPI, "--host node1 -n 1 APP : --host node2 -x A=2 -n 1 APP"),
    (OPEN_MPI, "--tag-output -n 1 APP"),
], ids=lambda value: value[0] if isinstance(value, list) else value)
def test_a_line_means_what_it_means_to_its_own_launcher(peer, line):
    env = {"B": "inherited"} if "-x B" in line or peer == HYDRA else {}
    theirs = execute(*peer, *words(line), env=env)
    assert theirs.returncode == 0 and theirs.stdout, theirs.stderr
    ours = execute(MPIEXEC, *peer[1:], *words(line), env=env)
    assert sorted(succeeds(ours).splitlines()) == sorted(theirs.stdout.splitlines())


@pytest.mark.parametrize("line", ["-bind-to socket", "-bind-to numa", "-bind-to core",
                                  "-bind-to core:2", "-bind-to hwthread",
                                  "-map-by socket -bind-to core"])
def test_binding_is_hydras(line):
    theirs = execute(*HYDRA, "-n", 4, *line.split(), "true",
                     env={**TWO_SOCKETS, "HYDRA_TOPO_DEBUG": "1"})
    masks = dict(re.findall(r"process (\d+) binding: ([01]+)", theirs.stdout))
    assert cpus(f"-n 4 {line}") == [[cpu for cpu, bit in enumerate(masks[rank]) if bit == "1"]
                                    for rank in "0123"]


@pytest.mark.parametrize("line, cores", [
    ("--map-by ppr:2:socket:PE=2", [(0, 1), (2, 3), (4, 5), (6, 7)]),
    ("--map-by ppr:1:socket", [(0, 3), (4, 7)]),
    ("--map-by ppr:1:numa --bind-to core --rank-by core", [(0, 0), (2, 2), (4, 4), (6, 6)]),
    ("-np 2 --map-by slot:PE=3", [(0, 2), (3, 5)]),
    ("-np 2 --map-by socket:pe=2,OVERSUBSCRIBE", [(0, 1), (4, 5)]),
])
def test_ppr_and_pe_count_cores(line, cores):
    assert cpus(line) == [list(range(2 * first, 2 * last + 2)) for first, last in cores]


@pytest.mark.parametrize("dashes", ["-", "--"])
def test_flags_take_one_dash_or_two(dashes):
    line = "@np 2 @host node1 @x A=1 @genv B=2 @wdir /usr @map-by=slot @timeout 60 APP"
    assert by_rank(succeeds(mpiexec(line.replace("@", dashes)))) == ["node1 /usr 1/2/"] * 2


@pytest.mark.parametrize("line, named", [
    ("-arch sparc", "-arch"), ("--frobnicate", "--frobnicate"), ("-genvnone", "-genvnone"),
    ("--map-by seq", "'seq'"), ("--map-by socket:SPAN", "'span'"), ("--bind-to board", "'board'"),
    ("--rank-by node", "'node'"), ("--mca rmaps_base_mapping_policy core", "rmaps_base_mapping"),
    ("--display map", "--report-bindings"), ("--output tag", "--tag-output"),
    ("-np many", "'many'"), ("--map-by ppr:2", "ppr:2"), ("-N 1 -np 2", "1 per host"),
])
def test_what_cannot_be_honoured_is_refused_by_name(line, named):
    assert named in refusal(mpiexec(f"{line} touch ran"))
    assert not Path("ran").exists()


def test_the_standards_soft_and_path():
    assert len(succeeds(mpiexec("-n 7 -soft 2:10:2,3 APP")).splitlines()) == 6
    assert by_rank(succeeds(mpiexec("-path /absent:. -wdir /usr app"))) == ["node0 /usr //"]


def test_flags_after_the_program_are_its_own():
    assert succeeds(mpiexec("-n 1 echo -np 2 --mca")) == "-np 2 --mca\n"


def test_a_configfile_may_be_saved_anywhere_and_its_errors_have_a_line():
    Path("saved").write_bytes("-n 2 \\\r\n  echo 'a  b'\r\n\r\n-n 1 echo c".encode("utf-16"))
    assert sorted(succeeds(mpiexec("-configfile saved")).splitlines()) == ["a  b", "a  b", "c"]
    Path("saved").write_text("-n 1 true\n-bogus true\n")
    assert "saved:2: -bogus" in refusal(mpiexec("-configfile saved"))


def test_a_configfile_has_comments_as_a_shell_does():
    Path("saved").write_text("-n 1 echo a#b ' #c' \\ #d \\\n  e  # the rank's words\n")
    assert succeeds(mpiexec("-configfile saved")) == "a#b  #c  #d e\n"


def test_timeouts():
    assert mpiexec("--timeout 0.1 sleep 60").returncode == 124
    assert mpiexec("sleep 60", env={"MPIEXEC_TIMEOUT": "0.1"}).returncode == 124
    assert "MPIEXEC_TIMEOUT" in refusal(mpiexec("true", env={"MPIEXEC_TIMEOUT": "1:00"}))


def test_open_mpis_ssh_agent_is_used():
    agent = script("agent", f'echo "$1 $2" >{os.getcwd()}/asked; shift; exec ssh "$@"')
    succeeds(mpiexec(f"--mca plm_rsh_agent {agent} --mca plm_rsh_args -4 -H node1 true"))
    assert Path("asked").read_text() == "-4 node1\n"


def test_bindings_are_reported_on_standard_error():
    result = mpiexec("--report-bindings --bind-to core echo ran", env=TWO_SOCKETS)
    assert result.stdout == "ran\n" and "rank 0: CPUs 0-1" in result.stderr


@pytest.mark.parametrize("name", ["mpiexec", "mpirun"])
def test_a_link_works_alike(name):
    os.symlink(MPIEXEC, name)
    assert succeeds(execute(f"./{name}", "-np", 2, "echo", "hi")) == "hi\nhi\n"


def test_cmake_runs_a_test_with_it():
    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.10)
        project(hello C)
        find_package(MPI REQUIRED)
        add_executable(hello {PROGRAMS}/mpi_hello.c)
        target_link_libraries(hello MPI::MPI_C)
        enable_testing()
        add_test(NAME hello COMMAND ${{MPIEXEC_EXECUTABLE}} ${{MPIEXEC_NUMPROC_FLAG}} 3
                 ${{MPIEXEC_PREFLAGS}} $<TARGET_FILE:hello> ${{MPIEXEC_POSTFLAGS}})
        """)
    for step in (["cmake", "-Bbuild", f"-DMPIEXEC_EXECUTABLE={MPIEXEC}",
                  f"-DMPI_C_COMPILER={mpis.OPENMPI4.compiler}"],
                 ["cmake", "--build", "build"],
                 ["ctest", "--test-dir", "build", "--verbose"]):
        result = execute(*step, timeout=3 * PATIENCE)
        assert result.returncode == 0, result.stdout + result.stderr
    assert MPIEXEC in result.stdout and "rank 2 of 3" in result.stdout
