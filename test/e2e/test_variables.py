"""What a rank sees: the variables of other launchers, and those that it inherits."""
import os
import re
from pathlib import Path

import pytest

import mpis
from harness import CONVENE, HOST_LIST, TOP, convene, execute, in_cluster, on, run, succeeds
from placing import by_rank, gpu_server, planned, refusal, script

DUMP = ["sh", "-c", "exec env -0 PID=$$ >seen.$(hostname).$$"]
SAME_AS = {
    "CONVENE_RANK": "PMI_RANK PMIX_RANK OMPI_COMM_WORLD_RANK MV2_COMM_WORLD_RANK RANK",
    "CONVENE_SIZE": "PMI_SIZE OMPI_COMM_WORLD_SIZE MV2_COMM_WORLD_SIZE WORLD_SIZE",
    "CONVENE_LOCAL_RANK": "MPI_LOCALRANKID OMPI_COMM_WORLD_LOCAL_RANK OMPI_COMM_WORLD_NODE_RANK "
                          "MV2_COMM_WORLD_LOCAL_RANK LOCAL_RANK",
    "CONVENE_LOCAL_SIZE": "MPI_LOCALNRANKS OMPI_COMM_WORLD_LOCAL_SIZE MV2_COMM_WORLD_LOCAL_SIZE "
                          "LOCAL_WORLD_SIZE"}


def dumped(result, order="CONVENE_RANK"):
    """Each rank's variables, after a job that ran DUMP."""
    assert result.returncode == 0, result.stderr
    ranks = []
    for path in Path().glob("seen.*"):
        ranks.append(dict(entry.split("=", 1) for entry in path.read_text().split("\0")[:-1]))
        path.unlink()
    return sorted(ranks, key=lambda rank: int(rank[order]))


def column(ranks, name):
    return [rank.get(name) for rank in ranks]


def salloc(shape, *command, **options):
    return execute("salloc", "--quiet", *shape.split(), *command, **options)


@pytest.mark.quick
def test_every_launchers_names_agree():
    ranks = dumped(run("-H", "node2:2,node0:3", "-n", 3, *DUMP))
    assert [column(ranks, name) for name in SAME_AS] == [
        ["0", "1", "2"], ["3", "3", "3"], ["0", "1", "0"], ["2", "2", "1"]]
    for own, others in SAME_AS.items():
        for name in others.split():
            assert column(ranks, name) == column(ranks, own), name
    assert column(ranks, "PMI_HOSTNAME") == ["node2", "node2", "node0"]
    assert column(ranks, "OMPI_UNIVERSE_SIZE") == ["5"] * 3
    assert not [name for name in ranks[0] if name.startswith("SLURM")]


@pytest.mark.quick
def test_the_docs_list_the_rows_of_the_tables():
    source = (TOP / "src/daemon/exec/variables.cpp").read_text()
    rows = re.findall(r"^\| (`.*?) \|", (TOP / "docs/reference/variables.md").read_text(), re.M)
    in_tables = re.findall(r'^    \{"(\w+)",', source, re.M)
    assert len(in_tables) > 50
    assert sorted(re.findall(r"`(\w+)`", "".join(rows))) == sorted(in_tables)


@pytest.mark.parametrize("outer", [
    [CONVENE, "run", "-n", 3], ["mpiexec.mpich", "-n", 3],
    ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", 3]],
    ids=["convene", "hydra", "mpirun"])
def test_nothing_of_an_outer_rank_is_inherited(outer):
    only_last = script("last", '[ "${PMI_RANK:-$OMPI_COMM_WORLD_RANK}" != 2 ] || exec "$@"')
    [rank] = dumped(execute(*outer, only_last, CONVENE, "run", "--no-torch", "-n", 1, *DUMP))
    told = {name: value for name, value in rank.items() if re.search("RANK|vpid|WORLD_SIZE", name)}
    assert "OMPI_COMM_WORLD_RANK" in told and set(told.values()) == {"0", "1"}, told
    assert not {"RANK", "LOCAL_RANK", "MASTER_PORT", "OMPI_MCA_orte_hnp_uri"} & set(rank)


def test_a_rank_may_call_mpirun():
    arguments = f"--allow-run-as-root --oversubscribe -n 2 {mpis.OPENMPI4.build('mpi_hello.c')}"
    named = script("named", f"mpirun.openmpi {arguments}")
    result = run("-H", "node1,node2", named)
    assert (result.returncode, result.stdout.count("of 2")) == (0, 4), result.stderr
    unnamed = ["-x", "LAUNCHER=mpirun.openmpi", "sh", "-c", f"$LAUNCHER {arguments}"]
    assert succeeds(run("-n", 1, *unnamed)).count("of 2") == 2


def remote_shell(assignments):
    """A stand-in for a login or a scheduler that sets these on each host, whose name is $1."""
    return script("rsh", f'exec ssh "$1" "export {assignments}; $2"')


def test_what_a_login_sets_reaches_that_hosts_ranks():
    rsh = remote_shell("CARD=of-$1 SCRATCH=/local/$1/me CHOICE=default DISPLAY=$1:7")
    ranks = dumped(run("-H", "node0,node1", "--rsh", rsh, *DUMP, env={
        "SCRATCH": "/local/node0/me", "CHOICE": "mine", "DISPLAY": ":0", "KRB5CCNAME": "FILE:/k",
        "CUDA_VISIBLE_DEVICES": "2"}))
    assert column(ranks, "CARD") == [None, "of-node1"]
    assert column(ranks, "SCRATCH") == ["/local/node0/me", "/local/node1/me"]
    assert column(ranks, "CHOICE") == ["mine", "mine"]
    assert column(ranks, "DISPLAY") == [":0", "node1:7"]
    assert column(ranks, "KRB5CCNAME") == ["FILE:/k", None]
    assert column(ranks, "CUDA_VISIBLE_DEVICES") == ["2", "2"]


@pytest.mark.parametrize("job", ["PBS_JOBID", "LSB_JOBID"])
def test_each_host_of_a_scheduled_job_has_its_own_gpus(job):
    def gpus(*options):
        env = {job: "7", "CUDA_VISIBLE_DEVICES": "GPU-node0-a"}
        ranks = dumped(run("-H", "node0,node1", *options, *DUMP, env=env))
        return column(ranks, "CUDA_VISIBLE_DEVICES")

    rsh = remote_shell(f"{job}=7 CUDA_VISIBLE_DEVICES=GPU-b")
    assert gpus("--rsh", rsh) == ["GPU-node0-a", "GPU-b"]
    assert gpus() == ["GPU-node0-a", None]
    assert gpus("--rsh", rsh, "-x", "CUDA_VISIBLE_DEVICES=1") == ["1", "1"]


def test_a_login_stays_on_the_host_that_submitted_to_a_pool():
    assert convene("up", "-H", HOST_LIST, env={"OF_THE_POOL": "1"}).returncode == 0
    try:
        ranks = dumped(on("node2", "env", "-C", os.getcwd(), "DISPLAY=:2", "KRB5CCNAME=FILE:/k",
                          CONVENE, "run", "--pool", "default", "-n", 3, "--ppn", 1, *DUMP))
    finally:
        convene("down")
    by_host = sorted(ranks, key=lambda rank: rank["PMI_HOSTNAME"])
    assert column(by_host, "DISPLAY") == [os.environ.get("DISPLAY"), None, ":2"]
    assert column(by_host, "KRB5CCNAME") == [os.environ.get("KRB5CCNAME"), None, "FILE:/k"]
    assert column(by_host, "OF_THE_POOL") == [None] * 3


@pytest.mark.quick
@pytest.mark.parametrize("options, env, value", [
    ([], {}, "1"), ([], {"PYTHONUNBUFFERED": ""}, ""), (["--unset", "PYTHONUNBUFFERED"], {}, None)])
def test_python_is_unbuffered_unless_the_user_says_otherwise(options, env, value):
    assert column(dumped(run("-n", 1, *options, *DUMP, env=env)), "PYTHONUNBUFFERED") == [value]


@pytest.mark.quick
def test_the_local_rank_is_a_device_that_the_rank_sees():
    def seen(*options):
        ranks = dumped(run(*options, *DUMP, env=gpu_server([0, 0, 1, 1])))
        return [column(ranks, name) for name in [
            "CUDA_VISIBLE_DEVICES", "LOCAL_RANK", "JAX_LOCAL_DEVICE_IDS",
            "OMPI_COMM_WORLD_LOCAL_RANK", "CONVENE_LOCAL_RANK"]]

    own = ["-n", 2, "--gpus-per-rank", 2]
    assert seen(*own) == [["0,1", "2,3"], ["0", "0"], ["0,1", "0,1"], [None, None], ["0", "1"]]
    assert seen(*own, "--no-torch")[3] == ["0", "1"]
    wrapper = script("wrapper", ': "${OMPI_COMM_WORLD_LOCAL_RANK:?}" torch; exec "$@"')
    assert seen(*own, wrapper)[3] == ["0", "1"]
    assert seen("--ppn", "gpu") == [[None] * 4, [*"0123"], [None] * 4, [*"0123"], [*"0123"]]


@pytest.mark.slurm
@pytest.mark.parametrize("shape, for_srun, for_convene", [
    ("-N2 --ntasks-per-node 2 -J mine", "", ""), ("-N3 -n5", "", ""),
    ("-N3 --ntasks-per-node 2", "-N2 -n4 -w node1,node2", "-H node1:2,node2:2")])
def test_slurms_variables_are_those_of_srun(shape, for_srun, for_convene):
    theirs = dumped(salloc(shape, "srun", *for_srun.split(), *DUMP), order="SLURM_PROCID")
    ours = dumped(salloc(shape, CONVENE, "run", *for_convene.split(), *DUMP))
    for rank in theirs + ours:
        assert rank["SLURM_TASK_PID"] == rank["PID"]
    names = {name for rank in theirs + ours for name in rank if name.startswith("SLURM")}
    differ = {name: (column(theirs, name), column(ours, name)) for name in names
              if column(theirs, name) != column(ours, name)
              and not re.search("JOB_?ID|_PID|_PORT", name)}
    if len(ours) == 5:  # uneven hosts would mislead Intel MPI
        assert differ.pop("SLURM_TASKS_PER_NODE")[1] == [None] * 5
    assert differ == {}


@pytest.mark.slurm
@pytest.mark.parametrize("mpi", mpis.ALL)
def test_no_mpi_is_misled_by_slurms_variables(mpi):
    hello = mpi.build("mpi_hello.c")
    layouts = ["-H node2:2,node1:2", "-H node2:1,node1:2", "-N 2 -n 4 --map-by node"]
    lines = [f"{CONVENE} run {layout} {hello}" for layout in layouts]
    env = {**mpi.env, "OMPI_MCA_mpi_yield_when_idle": "1"}  # the hosts share their CPUs
    output = succeeds(salloc("-N3 --ntasks-per-node 2", "sh", "-ec", "\n".join(lines), env=env))
    assert len(re.findall("of 4", output)) == 8 and len(re.findall("of 3", output)) == 3, output


@pytest.mark.slurm
def test_what_a_task_prolog_sets_reaches_that_hosts_ranks():
    prolog = script("prolog", "echo export VNIS=of-$SLURMD_NODENAME; echo unset REMOVED")
    show = "echo $CONVENE_RANK $VNIS ${REMOVED--} $KEPT ${DISPLAY--}"
    env = {"SLURM_EXTRA_CONF": f"TaskProlog={prolog}", "VNIS": "stale", "REMOVED": "1",
           "KEPT": "kept", "DISPLAY": ":0"}
    result = in_cluster(2, TOP / "contrib/with-slurm", "salloc", "--quiet", "-N2", CONVENE, "run",
                        "sh", "-c", show, env=env)
    assert by_rank(succeeds(result)) == ["of-node0 - kept :0", "of-node1 - kept -"]


@pytest.mark.slurm
def test_master_addr_is_not_on_an_interface_that_leads_nowhere():
    # The kernel lists addresses by interface, and the loopback interface comes first.
    succeeds(on("node0", "ip", "addr", "add", "10.1.0.1/32", "dev", "lo"))
    try:
        ranks = dumped(salloc("-N3", CONVENE, "run", *DUMP))
    finally:
        on("node0", "ip", "addr", "del", "10.1.0.1/32", "dev", "lo")
    assert column(ranks, "MASTER_ADDR") == ["10.213.0.1"] * 3


def test_slurms_lists_keep_the_order_and_the_zeros():
    hosts = "n08:2,n09:2,n10:1,n12:1,n7:1,gpu:3,gpu1:1,a9:1,a010:1"
    rsh = script("rsh", 'exec ssh node1 "$2"')
    ranks = dumped(run("-H", hosts, "--rsh", rsh, *DUMP, env={"SLURM_JOB_ID": "7"}))
    assert ranks[0]["SLURM_STEP_NODELIST"] == "n[08-10,12,7],gpu,gpu1,a[9,010]"
    assert ranks[0]["SLURM_STEP_TASKS_PER_NODE"] == "2(x2),1(x3),3,1(x3)"


@pytest.mark.slurm
def test_a_job_from_outside_runs_in_its_pools_slurm_job():
    outside = f"env -i PATH=$PATH MINE=1 {CONVENE} run --pool default sh -c"
    show = "echo $SLURM_PROCID $SLURMD_NODENAME $SLURM_JOB_ID $MINE ${POOLS--}"
    lines = f"""POOLS=1 {CONVENE} up >/dev/null 2>&1; echo 2 $SLURM_JOB_ID
        {outside} '{show}'; {CONVENE} down >/dev/null 2>&1"""
    *ranks, job = by_rank(succeeds(salloc("-N2", "sh", "-c", lines)))
    assert ranks == [f"node0 {job} 1 -", f"node1 {job} 1 -"]


def test_slurms_distribution_is_followed_or_refused():
    def placed(how, *options, **env):
        job = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "node[1-2]", "SLURM_DISTRIBUTION": how,
               "SLURM_TASKS_PER_NODE": "2(x2)", "SLURM_HOSTFILE": "order"}
        return "".join(host[-1] for host in planned(
            "host", "--launcher", "ssh", *options, env={**job, **env}))

    Path("order").write_text("node2\nnode1\nnode1\nnode2\n")
    assert placed("cyclic:block") == "1212" and placed("arbitrary") == "2112"
    assert placed("cyclic", SLURM_STEP_ID="0") == placed("plane", "-H", "node[1-2]:2") == "1122"
    assert "'plane=2'" in refusal(run("true", env={"SLURM_JOB_ID": "7",
                                                   "SLURM_DISTRIBUTION": "plane=2"}))


@pytest.mark.quick
def test_sruns_options_are_answered_with_convenes():
    assert "srun's; use --ppn" in refusal(run("--ntasks-per-node=2", "true"))
