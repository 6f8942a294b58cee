"""--watch: what each rank waits for in MPI, and where one crashed."""
import contextlib
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
import mpis
from harness import PREFIX, PYTHON, TOP, convene, execute, run, succeeds, wait_until

HANGS = TOP / "test/hangs"
LIBRARY = PREFIX / "libexec/convene/libconvene-watch.so"


@pytest.fixture(autouse=True)
def removes_segments(leaves_nothing_behind):
    """MPI libraries leave their own segments when they are killed."""
    before = harness.shared_memory()
    yield
    for path in harness.shared_memory() - before:
        if path.is_file() and not path.name.startswith("convene"):
            path.unlink(missing_ok=True)


def hangs(name, ranks, command, *sentences, env=None):
    """Runs a job until `why` says all the sentences, and gives what the job has written."""
    # The ranks spin, and must leave the CPUs to others.
    job = harness.Background("run", "--watch", "--name", name, "-n", ranks, "--grace", 0, "nice",
                             *command, env=env)
    reports = [""]

    def is_explained():
        reports.append(convene("why", name).stdout)
        return all(sentence in reports[-1] for sentence in sentences)
    try:
        job.await_output("ready", ranks)
        with contextlib.suppress(AssertionError):
            wait_until(is_explained)
        assert [each for each in sentences if each not in reports[-1]] == [], reports[-1]
        return job.stderr
    finally:
        job.signal(signal.SIGTERM)
        job.wait()


def together(function, cases):
    """Each look takes seconds, most of them idle."""
    with ThreadPoolExecutor(len(cases)) as threads:
        list(threads.map(lambda case: function(*case), cases))


def messages(mpi):
    return mpi.build(HANGS / "messages.c", "-fopenmp")


def test_the_cycle_the_two_tags_and_the_two_communicators():
    programs = {mpi.name: messages(mpi) for mpi in (mpis.MPICH4, mpis.OPENMPI4)}
    together(lambda library, case, *sentences: hangs(
        case, 4, [programs[library], case], "stuck: ", *sentences), [
        ("mpich4", "receive_first", "look at ranks 0-3 ",
         "in a cycle: rank 0 -> rank 1 -> rank 2 -> rank 3 -> rank 0."),
        ("openmpi4", "wrong_tag", "look at ranks 1-2 ",
         "rank 2 waits for tag 11, but rank 1 sent it tag 10."),
        ("openmpi4", "wrong_communicator", "look at rank 2 ",
         "rank 2 waits on MPI_COMM_WORLD, but rank 1 sent to it on dup 1 of MPI_COMM_WORLD.")])


def test_collectives_and_threads():
    program = messages(mpis.OPENMPI4)
    together(lambda ranks, case, *sentences: hangs(case, ranks, [program, case], *sentences), [
        (4, "wrong_root", "look at rank 3 ", "ranks 0-2 called MPI_Bcast with root 0; "
         "rank 3 called MPI_Bcast with root 1."),
        (4, "wrong_barrier", "look at rank 3 ",
         "Ranks 0-2 wait in MPI_Barrier, collective 1 on solver. Rank 3 is missing."),
        (2, "thread_receive", "look at rank 1 ",
         "Rank 1 waits in MPI_Recv to receive from rank 0 with tag 3 on MPI_COMM_WORLD.")])


@pytest.mark.parametrize("libraries", [
    pytest.param([mpis.MPICH4, mpis.MPICH5, mpis.MVAPICH, mpis.INTEL, mpis.OPENMPI4, mpis.OPENMPI5],
                 marks=[mark for each in mpis.ALL for mark in each.marks], id="all")])
def test_each_library_gives_the_same_results_and_report(libraries):
    copy = "dup 1 of split 2 of MPI_COMM_WORLD"
    together(lambda mpi: hangs(
        mpi.name, 2, [mpi.build("mpi_wide_calls.c")], "stuck: ", "look at rank 0 ",
        f"Rank 0 waits in MPI_Waitall to receive from rank 1 with tag 7 on {copy}.",
        f"Rank 1 waits in MPI_Barrier, collective 2 on {copy}. Rank 0 is missing.", env=mpi.env),
        [(mpi,) for mpi in libraries])


def test_fortran():
    def check(library, binding):
        program = f"./{library}-{binding}"
        result = execute(f"mpifort.{library}", f"-D{binding}", HANGS / "solver.F90", "-o", program)
        assert result.returncode == 0, result.stderr
        hangs(program[2:], 2, [program, "lone_barrier"],
              "Rank 0 waits in MPI_Barrier, collective 2 on MPI_COMM_WORLD.",
              "Rank 1 waits in MPI_Allreduce, collective 4 on dup 1 of MPI_COMM_WORLD.")
    together(check, [(library, binding) for library in ("mpich", "openmpi")
                     for binding in ("MPIF_H", "MODULE", "F08")])


def test_mpi4py_and_other_tools():
    def check_tool(name, command, env=None):
        errors = hangs(name, 2, command, "Rank 1 waits in MPI_Recv to receive from rank 0", env=env)
        assert errors.count("the tool saw tag 0") == 1

    def check_python():
        hangs("python", 2, [PYTHON, HANGS / "farm.py", "lone_gather"],
              "rank 0 called MPI_Gather with root 0", "rank 1 called MPI_Barrier")

    mpi = mpis.OPENMPI4
    together(lambda check, *arguments: check(*arguments), [
        (check_python,),
        (check_tool, "linked", [mpi.build("mpi_deadlock.c", harness.PROGRAMS / "pmpi_tool.c")]),
        (check_tool, "preloaded", [mpi.build("mpi_deadlock.c")],
         {"LD_PRELOAD": mpi.build("pmpi_tool.c", "-shared", "-fPIC")})])


@pytest.mark.parametrize("mpi, case, number, frame", [
    (mpis.MPICH4, "null", signal.SIGSEGV, r"store_result \(mpi_crash.c:16\)"),
    (mpis.OPENMPI4, "overflow", signal.SIGSEGV, r"descend \(mpi_crash.c:(19|20)\)"),
    (mpis.OPENMPI4, "callback", signal.SIGSEGV, r"main \(mpi_crash.c:33\)"),
    (mpis.OPENMPI4, "abort", signal.SIGABRT, r"main \(mpi_crash.c:30\)")],
    ids=["null", "overflow", "callback", "abort"])
def test_a_crash_gets_its_function_and_line(mpi, case, number, frame):
    result = run("--watch", "-n", 2, mpi.build("mpi_crash.c"), case, env=mpi.env)
    assert result.returncode == 128 + number
    errors, _, cause = result.stderr.partition("convene: rank 1 ")
    assert re.search(frame, cause), result.stderr
    # The library's own handler has run too, where it has a stack to run on.
    assert case == "overflow" or re.search("Caught signal|Process received signal", errors)


def test_a_program_that_handles_its_faults_goes_on():
    mpi = mpis.MPICH4
    assert succeeds(run("--watch", "-n", 1, mpi.build("mpi_crash.c"), "handled",
                        env=mpi.env)) == "survived\n"


@pytest.mark.quick
@pytest.mark.parametrize("flags", [[], ["-fsanitize=address"]], ids=["plain", "asan"])
def test_a_program_without_mpi_finds_none(flags):
    assert succeeds(run("--watch", "-n", 1, "sh", "-c", 'echo "${LD_PRELOAD##*/}"; "$0"',
                        harness.build("mpi_probe.c", *flags), env={"ASAN_OPTIONS": "detect_leaks=0"}
                        )) == "libconvene-watch.so\nserial\n"


def test_the_library_needs_only_libc():
    needed = re.findall(r"NEEDED.*\[(\w+)", succeeds(execute("readelf", "-d", LIBRARY)))
    assert "libc" in needed and set(needed) <= {"libc", "libdl", "libpthread", "ld"}


def test_the_table_of_functions_agrees_with_mpi_h():
    """A wrong count would lose an argument, and a wrong place would follow a wild pointer."""
    header = succeeds(execute("mpicc.openmpi", "-E", "-P", harness.PROGRAMS / "pmpi_tool.c"))
    table = succeeds(execute(
        "gcc", "-E", "-P", "-xc", "-", f"-I{TOP}/src",
        input='#include "watch/functions.h"\n#define X(...) <__VA_ARGS__>\nWATCH_FUNCTIONS(X)'))
    meant = {"comm": r"MPI_Comm \w+", "peer": "int (dest|source|root)", "tag": r"int \w*tag",
             "count": r"int \w*count", "requests": "MPI_Request .*", "made": r"MPI_Comm ?\*.*",
             "request": r"MPI_Request ?\*.*", "flag": r"int \*(flag|outcount)"}
    rows = re.findall(r"<(\w+), (\d+), (.*?)>", table)
    assert len(rows) > 100
    for name, arity, places in rows:
        listed = re.search(rf"\bint MPI_{name} ?\((.*?)\)", header, re.DOTALL)[1]
        parameters = [" ".join(each.split()) for each in listed.split(",") if each != "void"]
        assert len(parameters) == int(arity), name
        for role, place in re.findall(r"\.(\w+) = ([1-9]\d*)", places):
            assert re.fullmatch(meant[role], parameters[int(place) - 1]), (name, role)
