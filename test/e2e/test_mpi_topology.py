"""MPICH's ranks read one description of their host, in place of each probing it."""
from glob import glob

import pytest

from harness import CONVENE, PREFIX, execute, run, succeeds
from mpis import MPICH5

HAS_GPU = any(glob(path) for path in ("/dev/nvidiactl", "/dev/kfd", "/sys/class/accel/*"))


def probers_and_views(*words, start=run):
    output = succeeds(start(*words, MPICH5.build("mpi_topology.c", "-lhwloc", "-rdynamic")))
    lines = [line.split(" ", 1) for line in output.splitlines()]
    return {prober for prober, _ in lines}, sorted(view for _, view in lines)


@pytest.mark.peer("mpich5")
def test_ranks_read_what_they_would_have_found():
    job = ["-n", 8, "--bind-to", "package"]
    probers, shared = probers_and_views(*job)
    assert probers == {"mpi_topology" if HAS_GPU else "convene-topo"} and len(shared) == 8
    # A wrapper might give each rank a container of its own.
    assert probers_and_views(*job, "env") == ({"mpi_topology"}, shared)


@pytest.mark.peer("mpich5")
@pytest.mark.parametrize("options", [["-n", 2], ["-n", 8, "-x", "HWLOC_COMPONENTS=-x86"]],
                         ids=["few_ranks", "hwloc_variable"])
def test_ranks_probe_for_themselves(options):
    assert probers_and_views(*options)[0] == {"mpi_topology"}


@pytest.mark.peer("mpich5")
def test_ranks_go_on_if_the_file_cannot_be_made():
    def run_with_broken_helper(*words):
        script = 'mount --bind /bin/false "$0" && exec "$@"'
        return execute("unshare", "--mount", "sh", "-c", script,
                       PREFIX / "libexec/convene/convene-topo", CONVENE, "run", *words)

    probers, views = probers_and_views("-n", 8, start=run_with_broken_helper)
    assert probers == {"mpi_topology"} and len(views) == 8
