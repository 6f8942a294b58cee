"""PMI-2, as Slurm's libpmi2 speaks it."""
import pytest

from harness import HOST_LIST, PREFIX, build, execute, run, succeeds

pytestmark = pytest.mark.quick


@pytest.fixture
def client():
    return build("pmi2_client.c", "-lpmi2")


@pytest.mark.parametrize("hosts, size, mapping", [
    ("node0:1", 1, "(vector,(0,1,1))"),
    ("node0:3", 3, "(vector,(0,1,3))"),
    ("node0:2,node1:2,node2:1", 5, "(vector,(0,2,2),(2,1,1))")])
def test_keys_node_attributes_ring_and_names(client, hosts, size, mapping):
    assert sorted(succeeds(run("-H", hosts, client)).splitlines()) == [
        f"rank {rank} of {size}, program 0, {mapping}" for rank in range(size)]


def test_spawn(client):
    assert sorted(succeeds(run("-n", 2, "-H", HOST_LIST, client, "spawn")).splitlines()) == [
        "child 0 of 2 got 'one; two'", "child 1 of 2 got 'one; two'"]


def test_the_universe_has_the_size_that_was_asked_for(client):
    result = execute(PREFIX / "bin/convene-mpiexec", "-usize", 37, "-n", 1, client, "universe")
    assert succeeds(result) == "37\n"


def test_abort_passes_on_its_message(client):
    result = run("-n", 3, "-H", HOST_LIST, client, "abort")
    assert result.returncode == 1
    assert "rank 1 on node1" in result.stderr and "enough; stop" in result.stderr
