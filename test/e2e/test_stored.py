"""What released versions have stored still opens, whole.

Each folder of stored/ has the state directory of an earlier convene, and beside it what that
convene itself printed from the state.
"""
import json
import os
import shutil
from pathlib import Path

import pytest

from harness import convene, run, succeeds

pytestmark = pytest.mark.quick


@pytest.fixture(params=sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda at: at.name)
def sample(request):
    shutil.copytree(request.param / "state", Path(os.environ["XDG_STATE_HOME"]) / "convene")
    return request.param


def holds(new, old):
    """Whether it is the same, but for fields that have been added."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name, words", [("ps", ["ps", "-a"]), ("status", ["status", "plain"])])
def test_the_history_reads_as_it_did(sample, name, words):
    old = json.loads((sample / f"{name}.json").read_text())
    new = json.loads(succeeds(convene(*words, "--json")))
    assert old and holds(new, old), new


@pytest.mark.parametrize("job, status", [("greeting", 0), ("retried", 4), ("sweep", 1)])
def test_a_log_has_its_output_and_its_outcome(sample, job, status):
    log = convene("logs", job)
    assert [log.stdout, log.stderr] == [(sample / f"{job}.{end}").read_text()
                                        for end in ("out", "err")]
    assert convene("wait", job).returncode == status


def test_new_jobs_are_added_to_an_old_history(sample):
    succeeds(run("-n", 1, "true"))
    old = json.loads((sample / "ps.json").read_text())
    assert len(json.loads(succeeds(convene("ps", "-a", "--json")))) == len(old) + 1


def test_a_report_has_every_field_that_it_had(sample):
    old = json.loads((sample / "report.json").read_text())
    run("-n", 1, "--report", "report.json", "false")
    new = json.loads(Path("report.json").read_text())
    assert new["version"] == old["version"] and set(new) >= set(old)
    assert set(new["cause"]) >= set(old["cause"]) and set(new["ranks"][0]) >= set(old["ranks"][0])
