"""convene run in place of torchrun."""
import pytest

import harness
from harness import CONVENE, PROGRAMS, in_cluster, run

pytestmark = pytest.mark.peer("torch")
ALL_REDUCE = [harness.PEERS / "torch/bin/python", PROGRAMS / "allreduce.py"]


def results(finished):
    assert finished.returncode == 0, finished.stderr
    return sorted(line for line in finished.stdout.splitlines() if line.startswith("rank"))


def test_all_reduce_on_one_host():
    assert results(run("-n", 2, *ALL_REDUCE, timeout=300)) == [
        "rank 0 of 2, local 0 of 2: 3", "rank 1 of 2, local 1 of 2: 3"]


def test_all_reduce_on_hosts_that_resolve_their_own_names_to_loopback():
    prepare = """
        for host in node0 node1 node2; do
          sed "s/.* $host$/127.0.1.1 $host/" /etc/hosts >$host.hosts
          ssh $host mount --bind "$PWD/$host.hosts" /etc/hosts || exit
        done
        exec "$@" """
    finished = in_cluster(3, "sh", "-c", prepare, "sh", CONVENE, "run", "-H", "node1,node0,node2",
                          *ALL_REDUCE, timeout=300)
    assert results(finished) == [f"rank {rank} of 3, local 0 of 1: 6" for rank in range(3)]


def test_the_store_outlives_rank_0_and_answers_as_pytorchs_own():
    result = run("-H", "node1,node2", ALL_REDUCE[0], PROGRAMS / "torch_store.py", timeout=300)
    assert (result.returncode, result.stdout) == (0, "b'from 0'\nthe same\n"), result.stderr
