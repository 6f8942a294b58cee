"""What convene sets for MPI libraries and PyTorch, and what it leaves to the user."""
import os

import pytest

from harness import CONVENE, HOST_LIST, PYTHON, execute, run, succeeds
from mpis import MPICH4, OPENMPI4

pytestmark = pytest.mark.quick
TUNING = ["OMP_NUM_THREADS", "MPIR_CVAR_PMI_VERSION", "OMPI_MCA_schizo", "MASTER_PORT",
          "OMPI_MCA_mpi_yield_when_idle", "MASTER_ADDR", "GLOO_SOCKET_IFNAME",
          "GFORTRAN_UNBUFFERED_PRECONNECTED", "TORCH_NCCL_ASYNC_ERROR_HANDLING"]


def values(names, *options, **keywords):
    """One line for each rank, in order; '-' stands for a variable that is not set."""
    words = " ".join(f"${{{name}--}}" for name in ["CONVENE_RANK", *names])
    output = succeeds(run(*options, "sh", "-c", f"echo {words}", **keywords))
    return [line.partition(" ")[2] for line in sorted(output.splitlines())]


def test_torchruns_variables():
    names = ["RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "MASTER_ADDR"]
    assert values(names, "-H", "node2:2,node0:1") == [
        "0 3 0 2 0 10.213.0.3", "1 3 1 2 0 10.213.0.3", "2 3 0 1 1 10.213.0.3"]
    assert values(names, "-n", 1, "--no-torch") == ["- - - - - -"]


def test_every_host_reaches_the_port_on_which_rank_0_listens():
    meet = """if True:
        import os, socket, time
        address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
        if os.environ["RANK"] == "0":
            server = socket.create_server(("", address[1]))
            print(*sorted(server.accept()[0].recv(1).decode() for _ in range(2)))
        else:
            while (client := socket.socket()).connect_ex(address):
                time.sleep(0.02)
            client.send(os.environ["RANK"].encode())"""
    assert succeeds(run("-H", HOST_LIST, PYTHON, "-c", meet)) == "1 2\n"


def test_a_stale_agent_store_is_not_passed_on():
    name = "TORCHELASTIC_USE_AGENT_STORE"
    assert values([name], "-n", 1, env={name: "True"}) == ["False"]


def test_ranks_share_the_cores_as_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cpus = len(os.sched_getaffinity(0))
    assert values(["OMP_NUM_THREADS"], "-H", "node0:1,node1:3") == (
        [str(cpus)] + 3 * [str(max(cpus // 3, 1))])


@pytest.mark.parametrize("how", ["exported", "-x"])
def test_the_users_values_win(how):
    chosen = dict.fromkeys(TUNING, "77")
    options = [word for name in TUNING for word in ("-x", f"{name}=77")] if how == "-x" else []
    assert values(TUNING, "-H", "node0:4,node1:1", *options, env=None if options else chosen) == (
        5 * [" ".join(chosen.values())])


@pytest.mark.parametrize("mpi, flags, devices, options, value", [
    (OPENMPI4, [], "", [], ""),
    (OPENMPI4, [], "", ["-x", "HWLOC_PLUGINS_PATH=/mine"], "/mine"),
    (OPENMPI4, [], "infiniband/mlx5_0", [], "not set"),
    (OPENMPI4, ["-Wl,--no-as-needed", "-lhwloc"], "", [], "not set"),
    (MPICH4, [], "", [], "not set")], ids=["bare", "chosen", "card", "own_hwloc", "mpich"])
def test_hwloc_loses_its_plugins_only_where_they_find_nothing(mpi, flags, devices, options, value):
    host = f'mount -t tmpfs none /sys/class && mkdir -p /sys/class/{devices} && exec "$@"'
    if value == "" and (os.path.exists("/dev/nvidiactl") or os.path.exists("/dev/kfd")):
        value = "not set"  # this machine has a GPU
    result = execute("unshare", "--mount", "sh", "-c", host, "sh", CONVENE, "run", "-n", 2,
                     *options, mpi.build("mpi_variable.c", *flags), "HWLOC_PLUGINS_PATH")
    assert (result.returncode, result.stdout) == (0, f"[{value}]\n" * 2), result.stderr
