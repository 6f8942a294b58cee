"""Mapping and binding, on made-up hardware and on the real."""
import os
import textwrap

import pytest

import mpis
from harness import PYTHON, Background, build_native, convene, execute, run, succeeds
from placing import (AMD, INTEL, TWO_SOCKETS, by_rank, gpu_server, planned, refusal, script)

CPUS = sorted(os.sched_getaffinity(0))
AFFINITY = [PYTHON, "-Sc", "import os; print(os.environ['CONVENE_RANK'], "
                           "*sorted(os.sched_getaffinity(0)), flush=True)"]


def spans(text):
    """"0-1 4,6" is [[0, 1], [4, 6]], and "." is no CPU."""
    def members(part):
        first, _, last = part.partition("-")
        return range(int(first), int(last or first) + 1) if part != "." else []
    return [[cpu for part in word.split(",") for cpu in members(part)] for word in text.split()]


def seen(variable, *options, env):
    return by_rank(succeeds(run(*options, "sh", "-c", f"echo $CONVENE_RANK ${variable}", env=env)))


@pytest.mark.parametrize("options, cpus", [
    ("-n 2", ". ."),
    ("-n 2 --map-by package --bind-to none", ". ."),
    ("-n 3 --bind-to core", "0-1 2-3 4-5"),
    ("-n 3 --bind-to hwthread", "0 1 2"),
    ("-n 3 --map-by core --bind-to hwthread", "0 2 4"),
    ("-n 4 --bind-to package", "0-7 0-7 8-15 8-15"),
    ("-n 2 --bind-to numa", "0-3 8-11"),
    ("-n 3 --map-by package", "0-7 8-15 0-7"),
    ("-n 3 --map-by l3", "0-3 4-7 8-11"),
    ("-n 4 --map-by package --bind-to core", "0-1 8-9 2-3 10-11"),
    ("-n 2 --cpus-per-rank 2", "0,2 4,6"),
    ("-n 4 --cpus-per-rank 4", "0-3 4-7 8-11 12-15"),
    ("-n 2 --cpus-per-rank 2 --bind-to core", "0-3 4-7"),
    ("-n 2 --cpus-per-rank 3 --bind-to core --map-by package", "0-5 8-13"),
    ("-n 4 --map-by package --bind-to core --rank-by core", "0-1 2-3 8-9 10-11"),
    ("-n 4 --bind-to package --rank-by package", "0-7 8-15 0-7 8-15"),
    ("-n 6 --bind-to core --rank-by package", "0-1 8-9 2-3 10-11 4-5 6-7"),
    ("-n 2 --cpu-set 2-5,9", "2-5,9 2-5,9"),
    ("-n 2 --cpu-set package:1 --bind-to core", "8-9 10-11"),
    ("-n 3 --cpu-map 3,5/package:1.core:1-2", "3,5 10-13 3,5"),
])
def test_two_sockets_with_smt(options, cpus):
    assert planned("cpus", *options.split(), env=TWO_SOCKETS) == spans(cpus)


def test_memory_goes_with_the_cores():
    assert planned("numa_nodes", "-n", 4, "--map-by", "numa", env=TWO_SOCKETS) == spans("0 1 2 3")
    assert planned("numa_nodes", "-n", 2, "--bind-to", "package",
                   env=TWO_SOCKETS) == spans("0-1 2-3")


def test_ranks_can_be_numbered_round_the_hosts():
    assert planned("host", "-H", "node1:3,node2:1", "--rank-by", "node") == [
        "node1", "node2", "node1", "node1"]


def test_a_rank_straddles_numa_nodes_only_when_it_must():
    machine = {"HWLOC_SYNTHETIC": "package:2 numa:1 core:3 pu:1"}
    assert planned("cpus", "-n", 3, "--cpus-per-rank", 2, env=machine) == spans("0-1 3-4 2,5")


def test_cpus_have_the_kernels_numbers():
    machine = {"HWLOC_SYNTHETIC": "package:1 core:2 pu:2(indexes=0,2,1,3)"}
    assert planned("cpus", "-n", 2, "--bind-to", "core", env=machine) == spans("0,2 1,3")


def test_a_dry_run_draws_the_cores():
    shown = run("--dry-run", "-n", 3, "--map-by", "package", "--bind-to", "hwthread",
                "--membind", "true",
                env={"HWLOC_SYNTHETIC": "package:2 numa:1 core:2 pu:2"})
    assert succeeds(shown) == textwrap.dedent("""\
        node0: ranks 0-2
          package 0  cores 0-1  [0|2][  .]
          package 1  cores 2-3  [1|.][  .]
          rank 0: CPU 0; memory of NUMA node 0
          rank 1: CPU 4; memory of NUMA node 1
          rank 2: CPU 1; memory of NUMA node 0
        """)


@pytest.mark.parametrize("options, asked, there", [
    ("-n 9 --bind-to core", "9 ranks 1 core each", "2 packages, 8 cores and 16 CPUs"),
    ("-n 3 --cpus-per-rank 6", "3 ranks 6 CPUs each", "16 CPUs"),
    ("--map-by numa --cpus-per-rank 5", "5 CPUs within one numa", "8 cores"),
    ("-n 2 --gpus-per-rank 1", "2 ranks 1 GPU each", "no GPU"),
    ("--ppn gpu", "--ppn gpu", "no GPU"),
])
@pytest.mark.parametrize("mode", [[], ["--dry-run"]], ids=["run", "dry"])
def test_what_cannot_be_met_says_what_was_asked_and_what_is_there(options, asked, there, mode):
    message = refusal(run(*mode, "-H", "node1", *options.split(), "true", env=TWO_SOCKETS))
    assert asked in message and there in message and "node1" in message


def test_a_missing_part_or_an_unreadable_topology_is_named():
    assert "no l3" in refusal(run("--bind-to", "l3", "true",
                                  env={"HWLOC_SYNTHETIC": "core:2 pu:1"}))
    assert "HWLOC_SYNTHETIC" in refusal(run("--bind-to", "core", "true",
                                            env={"HWLOC_SYNTHETIC": "nonsense"}))


def test_hosts_may_differ():
    gpu_server([0, 1, 1], name="node1.xml")
    gpu_server([1], name="node2.xml")
    rsh = script("rsh", f'exec ssh "$1" "export HWLOC_XMLFILE={os.getcwd()}/$1.xml; $2"')
    options = ["--rsh", rsh, "-H", "node2,node1", "--ppn", "gpu", "--bind-to", "core"]
    assert planned("host", *options) == ["node2", "node1", "node1", "node1"]
    assert planned("cpus", *options) == spans("4 0 4 5")


def test_a_rank_gets_the_gpus_nearest_its_cores():
    server = gpu_server([1, 1, 0, 0])
    options = ["-n", 4, "--gpus-per-rank", 1, "--bind-to", "core"]
    assert planned("cpus", *options, env=server) == spans("0 1 4 5")
    assert seen("CUDA_VISIBLE_DEVICES", *options, env=server) == ["2", "3", "0", "1"]
    assert seen("CUDA_VISIBLE_DEVICES", *options, "--map-by", "package", env=server) == list("2031")
    assert planned("cpus", "-n", 2, "--gpus-per-rank", 2, env=server) == spans("0-3 4-7")
    assert seen("CUDA_DEVICE_ORDER", "--gpus-per-rank", 1, env=server) == ["PCI_BUS_ID"]


def test_gpus_stay_within_an_inherited_list():
    server = {**gpu_server([0, 0, 1, 1]), "CUDA_VISIBLE_DEVICES": "3,1"}
    options = ["--gpus-per-rank", 1, "--map-by", "package"]
    assert seen("CUDA_VISIBLE_DEVICES", "-n", 2, *options, env=server) == ["1", "3"]
    assert "2 GPUs in CUDA_VISIBLE_DEVICES=3,1" in refusal(run("-n", 3, *options, "true",
                                                               env=server))
    hidden = {**server, "CUDA_VISIBLE_DEVICES": ""}
    assert "no GPU" in refusal(run(*options, "true", env=hidden))


@pytest.mark.parametrize("variable", ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                      "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"])
def test_an_inherited_list_is_believed_where_no_gpu_shows(variable):
    env = {**TWO_SOCKETS, variable: "4,5,GPU-ab,7"}
    assert seen(variable, "-n", 2, "--gpus-per-rank", 2, env=env) == ["4,5", "GPU-ab,7"]


@pytest.mark.parametrize("vendor, variable", [(AMD, "ROCR_VISIBLE_DEVICES"),
                                              (INTEL, "ZE_AFFINITY_MASK")])
def test_each_vendor_has_its_variable(vendor, variable):
    assert seen(variable, "-n", 2, "--gpus-per-rank", 1,
                env=gpu_server([1, 0], vendor)) == ["1", "0"]


def test_hip_counts_within_the_list_of_rocr():
    env = {**gpu_server([0, 0, 1, 1], AMD), "ROCR_VISIBLE_DEVICES": "3,0",
           "HIP_VISIBLE_DEVICES": "0,1"}
    assert seen("ROCR_VISIBLE_DEVICES/$HIP_VISIBLE_DEVICES", "-n", 2, "--gpus-per-rank", 1,
                env=env) == ["3,0/1", "3,0/0"]


def test_a_rank_for_each_gpu_sees_them_all():
    env = {**TWO_SOCKETS, "CUDA_VISIBLE_DEVICES": "5,6"}
    assert seen("LOCAL_RANK/$CUDA_VISIBLE_DEVICES", "-H", "node0,node1", "--ppn", "gpu",
                env=env) == ["0/5,6", "1/5,6"] * 2


def test_ranks_are_bound_as_the_dry_run_shows():
    options = ["-H", "node0,node1", "--ppn", min(len(CPUS), 2), "--cpus-per-rank", 1]
    plan = planned("cpus", *options)
    assert by_rank(succeeds(run(*options, *AFFINITY))) == [str(cpu) for [cpu] in plan]
    assert len({cpu for [cpu] in plan}) == min(len(CPUS), 2)


def test_memory_is_bound_only_when_asked():
    [[node]] = planned("numa_nodes", "--cpus-per-rank", 1)
    policy = ["--cpus-per-rank", 1, "hwloc-bind", "--get", "--membind", "--nodeset"]
    assert succeeds(run("--membind", *policy)).split() == [f"0x{1 << node:08x}", "(bind)"]
    assert succeeds(run(*policy)) == succeeds(execute(*policy[2:]))
    assert "(bind)" not in succeeds(run(*policy))


@pytest.mark.parametrize("level", ["core", "package"])
def test_binding_stays_within_a_partial_cpuset(level):
    confined = {"preexec_fn": lambda: os.sched_setaffinity(0, CPUS[-1:])}
    assert by_rank(succeeds(run("--bind-to", level, *AFFINITY, **confined))) == [str(CPUS[-1])]
    assert "1 core and 1 CPU" in refusal(run("-n", 2, "--bind-to", "core", "true", **confined))


def test_ranks_are_not_bound_unless_asked():
    assert by_rank(succeeds(run("-n", 2, *AFFINITY))) == [" ".join(map(str, CPUS))] * 2


def test_two_bound_jobs_keep_off_each_others_cores():
    cores = planned("cpus", "-n", 2, "--map-by", "core")
    first = Background("run", "--bind-to", "core", "sh", "-c", "echo started; exec sleep 60")
    first.await_output("started")
    try:
        second = by_rank(succeeds(run("--bind-to", "core", *AFFINITY)))
    finally:
        convene("kill")
        first.wait()
    assert second == [" ".join(map(str, cores[1]))]


def test_a_rank_reads_its_own_and_its_peers_binding():
    options = ["-n", 2, "--map-by", "hwthread"]
    cpus = " ".join(str(cpu) for [cpu] in planned("cpus", *options))
    assert by_rank(succeeds(run(*options, build_native("peer_cpus.c")))) == [cpus] * 2
    locality = run("-n", 2, "--bind-to", "core", build_native("peer_cpus.c"), "locality",
                   env={"HWLOC_SYNTHETIC": "package:2 numa:1 core:1 pu:2"})
    assert by_rank(succeeds(locality)) == ["SK0:CR0:HT0-1:NM0 SK1:CR1:HT2-3:NM1"] * 2


@pytest.mark.parametrize("level, sharing", [("package", 2), ("hwthread", 1)])
def test_open_mpi_learns_which_ranks_share_a_hardware_thread(level, sharing):
    program = mpis.OPENMPI4.build("mpi_locality.c")
    confined = {"preexec_fn": lambda: os.sched_setaffinity(0, CPUS[:3 - sharing])}
    output = succeeds(run("-n", 2, "--map-by", level, program, **confined))
    assert by_rank(output) == [str(sharing if len(CPUS) > 1 else 2)] * 2
