"""Runs of PMI-1 gets, which the daemon serves in its own way."""
import os

import pytest

from harness import CONVENE, PROGRAMS, PYTHON, execute, run, succeeds

pytestmark = pytest.mark.quick
CASES = [PYTHON, "-S", PROGRAMS / "pmi1_cases.py"]


@pytest.mark.parametrize("case", ["one_at_a_time", "without_waiting", "byte_by_byte",
                                  "polls_before_writing", "half_close"])
def test_every_request_gets_its_own_reply(case):
    assert succeeds(run("-H", "node0:2,node1:1", *CASES, case)) == "ok\n" * 3


@pytest.mark.parametrize("case", ["one_at_a_time", "never_stops", "half_close"])
def test_ranks_that_wait_their_turn_are_all_served(case):
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    assert succeeds(execute(*one_cpu, CONVENE, "run", "-n", 20, *CASES, case)) == "ok\n" * 20
