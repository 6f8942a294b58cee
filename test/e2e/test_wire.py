"""The daemon's socket, spoken by a client that knows only docs/internals/wire.md."""
import pytest

import harness
from harness import HOST_LIST, PROGRAMS, PYTHON, run, succeeds

pytestmark = pytest.mark.quick
CASES = PROGRAMS / "wire_cases.py"


@pytest.mark.parametrize("case", ["requests", "segments", "out_of_order", "newer_client"])
@pytest.mark.parametrize("hosts", ["node0", HOST_LIST], ids=["one_host", "three_hosts"])
def test_protocol(case, hosts):
    assert succeeds(run("-n", 3, "-H", hosts, PYTHON, CASES, case)) == "ok\n" * 3


@pytest.mark.parametrize("case", ["byte_by_byte", "bad_idents", "ident_deadline", "malformed",
                                  "mutated", "past_limits", "never_reads", "reads_late"])
def test_bad_input_costs_the_job_nothing(case):
    result = run("-n", 3, "-H", "node0:1,node1:2", PYTHON, CASES, case)
    assert (result.returncode, result.stdout) == (0, "ok\n" * 3), result.stderr


def test_the_daemon_enforces_the_quota_and_mixes_clients():
    result = run("-n", 63, harness.build_native("native/data.c"), "one_fence", ":",
                 "-n", 1, PYTHON, CASES, "past_quota")
    assert succeeds(result) == "ok\n" * 64
