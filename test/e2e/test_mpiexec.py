"""convene-mpiexec's flags and settings. test_same_as_*.py compare its ranks with the others'."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

import mpis
from differences import HYDRA_4, HYDRA_5, INTEL, OPEN_MPI_4, OPEN_MPI_5
from harness import PATIENCE, PEERS, PROGRAMS, execute, succeeds
from placing import MPIEXEC, TWO_SOCKETS, WHERE, by_rank, refusal, script

HYDRA = ["mpiexec.mpich"]
OPEN_MPI = ["mpirun.openmpi", "--allow-run-as-root"]
# Stands for the program in a command line.
REPORT = [*WHERE[:2], WHERE[2] + " $(pwd) $A/$B/$OMPI_MCA_btl"]

PBS = {"PBS_JOBID": "7", "PBS_NODEFILE": "pbs.hosts"}


def words(line):
    return [part for word in line.split() for part in (REPORT if word == "APP" else [word])]


def mpiexec(line, **options):
    return execute(MPIEXEC, *words(line), **options)


def with_open_input(*command):
    """Hydra dies of SIGPIPE if it passes the end of input to ranks that are gone."""
    reader, writer = os.pipe()
    with open(reader) as stdin, open(writer, "w"):
        return execute(*command, stdin=stdin)


def cpus(line):
    plan = succeeds(mpiexec(f"--dry-run --json {line} true", env=TWO_SOCKETS))
    return [rank["cpus"] for rank in json.loads(plan)["ranks"]]


@pytest.fixture(autouse=True)
def files():
    Path("hydra.hosts").write_text("node1:2\nnode2\n")
    Path("ompi.hosts").write_text("node1 slots=2\nnode2 slots=1\n")
    Path("plain.hosts").write_text("node1\nnode2\n")
    Path("pbs.hosts").write_text(3 * "node1\n" + 2 * "node2\n")
    script("app", REPORT[2])


@pytest.mark.parametrize("peer, line", [
    (HYDRA, "-l -n 2 APP"),
    (HYDRA, "-prepend-pattern %h/%r: -hosts node1,node2 APP"),
    (OPEN_MPI, "--tag-output -n 1 APP"),
], ids=lambda value: value[0] if isinstance(value, list) else value)
def test_lines_are_labelled_as_by_their_own_launcher(peer, line):
    theirs = succeeds(with_open_input(*peer, *words(line)))
    assert sorted(succeeds(mpiexec(line)).splitlines()) == sorted(theirs.splitlines()) != []


@pytest.mark.parametrize("peer, line", [
    (HYDRA, "-n 2 -outfile-pattern logs/%r.out -errfile-pattern logs/%r.err"),
    (HYDRA, "-n 2 -outfile-pattern logs/all"),
    (OPEN_MPI, "-n 2 --output-filename logs"),
    (OPEN_MPI, "-n 2 --output-filename logs:nocopy"),
], ids=lambda value: value[0] if isinstance(value, list) else value)
def test_output_goes_where_its_own_launcher_puts_it(peer, line):
    def outcome(*launcher):
        os.mkdir("logs")
        result = with_open_input(*launcher, *line.split(), "sh", "-c", "echo out; echo error >&2")
        assert result.returncode == 0, result.stderr
        files = {str(path): path.read_text() for path in Path("logs").rglob("[!.]*")
                 if path.is_file()}
        shutil.rmtree("logs")
        return files, sorted(result.stdout.split()), result.stderr

    assert outcome(MPIEXEC) == outcome(*peer)


def test_errors_may_be_merged_into_the_output():
    merged = execute(MPIEXEC, "--merge-stderr-to-stdout", "-n", 1, "sh", "-c", "echo error >&2")
    assert succeeds(merged) == "error\n"


def flags_of(launcher):
    """The flags that a launcher's own help lists."""
    if launcher is OPEN_MPI_5:
        text = (PEERS / "openmpi5/share/prte/help-prterun.txt").read_text()
        topics = re.findall(r"^\[([a-z][-a-z]*)\]$", text, re.MULTILINE)
        return {name for name in topics if not re.match("usage|placement|multiple|stream$", name)}
    more = ["all", "--allow-run-as-root"] if launcher is OPEN_MPI_4 else []
    text = execute(launcher.path, "--help", *more).stdout
    return {name.lstrip("-") for names in re.findall(r"^ {0,4}(-[-|/\w]+)", text, re.MULTILINE)
            for name in re.split("[|/]", names)}


@pytest.mark.parametrize("launcher", [
    pytest.param(each, id=each.peer or each.program,
                 marks=[pytest.mark.peer(each.peer)] if each.peer else [])
    for each in (OPEN_MPI_4, OPEN_MPI_5, HYDRA_4, HYDRA_5, INTEL)])
def test_every_flag_of_the_real_launchers_is_known(launcher):
    flags = flags_of(launcher)
    assert len(flags) > 30
    assert [flag for flag in sorted(flags | {"bogus"})
            if "unknown flag" in execute(MPIEXEC, f"--{flag}").stderr] == ["bogus"]


LAUNCHER_FRAMEWORKS = "plm ras rmaps oob routed odls iof errmgr hwloc rtc state orte prte".split()
# They tune the launcher's own threads, sockets, files and messages, or are the library's.
CANNOT_CHANGE_THE_RESULT = re.compile("|".join([
    r"verbose|priority|debug|tmpdir|session|stddiag|_ess_|thread|stack|hostname|nodenames|alias",
    r"(plm_.sh|orte|prte)_(assume|daemon|disable|delay|num_conc|pass_env|no_vm|execute_q)",
    r"oob_tcp_(disable|keep|max|peer|rcv|retry|snd)|routed_radix|odls_.*(cutoff|maxfd)",
    r"vmhole|check_fds|novm|regex|transports|help_agg|instant_on|fwd_|stat_history|bind_failure",
    r"slurm_(warning|config|dyn)|show_(jobid|launch)|orted_on_hn|hetero|resolve|private_ipv4",
    r"report_(launch|silent)|output_limit|prte_signal|shared_fs",
    # These two are as convene has them, unless they are 0.
    r"non_zero|mem_alloc_policy"]))


@pytest.mark.parametrize("command, pattern", [
    ("ompi_info --all --parsable", r":param:(\w+):value"),
    pytest.param(f"{PEERS}/openmpi5/bin/prte_info --all", r'"(\w+)" \(',
                 marks=pytest.mark.peer("openmpi5"))], ids=["4", "5"])
def test_every_parameter_of_mpirun_has_a_rule_or_needs_none(command, pattern):
    names = {name for name in re.findall(pattern, execute(*command.split()).stdout)
             if name.partition("_")[0] in LAUNCHER_FRAMEWORKS}
    names = {name for name in names if not CANNOT_CHANGE_THE_RESULT.search(name)}
    assert len(names) > 40
    # Only one without a rule is handed on to the ranks.
    line = "--bind-to none -n 1 --mca {0} marker printenv OMPI_MCA_{0}"
    assert [name for name in sorted({*names, "btl"})
            if mpiexec(line.format(name)).stdout == "marker\n"] == ["btl"]


@pytest.mark.parametrize("line, variables, hosts", [
    ("-n 3", {"HYDRA_HOST_FILE": "hydra.hosts"}, "112"),
    ("-n 3", {"I_MPI_HYDRA_HOST_FILE": "plain.hosts", "I_MPI_PERHOST": "1"}, "121"),
    ("-n 3", {"OMPI_MCA_orte_default_hostfile": "ompi.hosts"}, "112"),
    ("-H node2", {"OMPI_MCA_orte_default_hostfile": "ompi.hosts"}, "2"),
    ("-n 1", {"OMPI_MCA_orte_default_hostfile": "/dev/null"}, "0"),
    ("-n 1 -genv A 1", {"OMPI_MCA_orte_default_hostfile": "ompi.hosts"}, "0"),
    ("--hostfile ompi.hosts", {"OMPI_MCA_rmaps_base_bynode": "true"}, "121"),
    ("--hostfile ompi.hosts", {"OMPI_MCA_rmaps_base_bynode": "false"}, "112"),
    ("--hostfile ompi.hosts --byslot", {"OMPI_MCA_rmaps_base_mapping_policy": "node"}, "112"),
    ("--personality hydra --hostfile plain.hosts -n 3", {}, "121"),
    ("-n 1 --runtime-options error-nonzero-status=false,recoverable=true",
     {"OMPI_MCA_ras": "^slurm", "I_MPI_PIN_RESPECT_CPUSET": "0"}, "0"),
    # In an allocation.
    ("-x A=1 --hostfile plain.hosts", PBS, "11122"),
    ("-x A=1 --hostfile ompi.hosts", PBS, "112"),
    ("--personality intel -f plain.hosts", PBS, "11122"),
    ("-f plain.hosts --personality hydra", PBS, "12"),
    ("-n 2 --mca ras ^slurm", PBS, "11"),
    ("-n 2 --mca ras ^slurm,tm", PBS, "00"),
    # What Slurm sets in every job.
    ("-hosts node1", {"HYDRA_BOOTSTRAP": "slurm",
                      "HYDRA_LAUNCHER_EXTRA_ARGS": "--external-launcher",
                      "OMPI_MCA_plm_slurm_args": "--external-launcher"}, "1"),
])
def test_variables_steer_their_own_launchers_lines(line, variables, hosts):
    ranks = by_rank(succeeds(mpiexec(f"{line} APP", env=variables)))
    assert [rank.split()[0] for rank in ranks] == [f"node{digit}" for digit in hosts]


@pytest.mark.parametrize("name, value", [
    ("I_MPI_PIN_DOMAIN", "0"), ("I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", "0"),
    ("OMPI_MCA_orte_fork_agent", "valgrind")])
def test_a_variable_that_cannot_be_honoured_is_refused_by_name(name, value):
    assert f"${name}" in refusal(mpiexec("true", env={name: value}))


@pytest.mark.parametrize("line, variables", [
    ("-iface eth0", {"MPIEXEC_PORT_RANGE": "20100:20199"}),
    ("--mca oob_tcp_if_exclude lo,docker0 --mca oob_tcp_dynamic_ipv4_ports 20100-20199", {})])
def test_the_daemons_use_the_ports_that_are_asked_for(line, variables):
    sockets = succeeds(mpiexec(f"{line} -host node1 -n 1 ss -Htn", env=variables))
    assert re.search(r"10\.213\.0\.\d\]?:201\d\d\b", sockets), sockets


@pytest.mark.parametrize("name", ["HYDRA_IFACE", "I_MPI_HYDRA_IFACE", "PRTE_MCA_prte_if_include"])
def test_an_absent_interface_matters_only_between_hosts(name):
    succeeds(mpiexec("-n 1 true", env={name: "ib7"}))
    assert "ib7" in refusal(mpiexec("-n 1 -host node1 true", env={name: "ib7"}))


def test_the_users_parameter_file_is_read():
    os.mkdir(".openmpi")
    Path(".openmpi/mca-params.conf").write_text("# mine\nrmaps_base_mapping_policy = node\n")
    ranks = by_rank(succeeds(mpiexec("-x A --hostfile ompi.hosts APP", env={"HOME": os.getcwd()})))
    assert [rank.split()[0] for rank in ranks] == ["node1", "node2", "node1"]


def test_a_prefix_comes_first_on_every_host():
    os.makedirs("mpi/bin")
    script("mpi/bin/tool", "echo $LD_LIBRARY_PATH")
    output = succeeds(mpiexec("--prefix mpi -H node1 tool", env={"LD_LIBRARY_PATH": "/old"}))
    assert output == f"{os.getcwd()}/mpi/lib:/old\n"


def test_the_universe_has_the_size_that_is_asked_for():
    assert succeeds(mpiexec("-usize 9 printenv OMPI_UNIVERSE_SIZE")) == "9\n"


@pytest.mark.parametrize("mpi, line", [
    (mpis.OPENMPI4, "-x A=1 -hostfile plain.hosts -np 2"),
    (mpis.OPENMPI4, "--map-by ppr:1:node -H node1,node2"),
    pytest.param(mpis.INTEL, "-genv I_MPI_PIN_DOMAIN auto -hosts node1,node2 -n 2",
                 marks=pytest.mark.peer("impi"))], ids=["slots", "ppr", "intel"])
def test_a_job_with_a_launchers_binding_can_spawn(mpi, line):
    output = succeeds(mpiexec(f"{line} {mpi.build('mpi_dynamic.c')} spawn 2", env=mpi.env))
    assert output.count("met 4") == 4


def test_a_job_may_start_another():
    assert succeeds(mpiexec(f"-x A=1 -n 1 {MPIEXEC} -n 2 echo inner")) == "inner\n" * 2


def test_the_version_names_the_launchers_whose_flags_it_takes():
    text = succeeds(mpiexec("--version"))
    assert text.startswith("convene ") and all(name in text for name in ("Open MPI", "MPICH"))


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
    ("-arch sparc", "-arch"), ("--frobnicate", "--frobnicate"),
    ("--map-by dist:span", "'dist'"), ("--bind-to rr", "'rr'"), ("--rank-by span", "'span'"),
    ("--mca orte_xterm 1", "--mca orte_xterm"), ("--output xml", "--output xml"),
    ("--display cpus=a", "--dry-run"), ("-membind interleave:0,1", "numactl"),
    ("-launcher fork -hosts node1", "node1"), ("--nooversubscribe -H node1 -np 2", "each slot"),
    ("true : -env I_MPI_PIN_DOMAIN 2", "-genv"), ("--with-ft maybe", "ulfm or no"),
    ("true : --bind-to core", "--bind-to holds for the whole job"), ("-usize INFINITE", "INFINITE"),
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
    assert "saved:2: unknown flag -bogus" in refusal(mpiexec("-configfile saved"))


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


@pytest.mark.parametrize("name", ["mpiexec", "mpirun", "mpiexec.hydra"])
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
