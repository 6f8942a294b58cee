import contextlib
import os
import shutil
import signal
import time

import pytest

pytest.register_assert_rewrite("harness")
import harness  # noqa: E402

left_out = set()


def pytest_collection_modifyitems(config, items):
    """Keeps the tests that belong to this cluster's service and whose peers are installed."""
    service = os.environ.get("CONVENE_TEST_SERVICE")
    kept = []
    for item in items:
        needs = next((name for name in ("sshd", "slurm") if item.get_closest_marker(name)), None)
        if needs != service:
            continue
        missing = {mark.args[0] for mark in item.iter_markers("peer")
                   if not (harness.PEERS / mark.args[0]).is_dir()}
        if missing and os.environ.get("CONVENE_REQUIRE_PEERS"):
            raise pytest.UsageError(f"{item.name} needs {missing}: run contrib/install-peers")
        left_out.update(missing)
        if not missing:
            kept.append(item)
    items[:] = kept


def pytest_terminal_summary(terminalreporter):
    if left_out:
        terminalreporter.write_line(f"Left out the tests that need {', '.join(sorted(left_out))}; "
                                    "contrib/install-peers installs these.")


@pytest.fixture
def pool(monkeypatch):
    """Two slots on each of three hosts."""
    assert harness.succeeds(harness.convene("up", "-H", harness.HOST_LIST, "--ppn", 2)) == (
        "pool default is up: 6 slots on 3 hosts\n")
    monkeypatch.setenv("CONVENE_POOL", "default")
    yield
    harness.convene("down")


@pytest.fixture(autouse=True)
def leaves_nothing_behind(tmp_path, tmp_path_factory, monkeypatch):
    """Every test runs in an empty directory, and fails if a process or a segment outlives it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)  # it would hide lost output
    old_processes, old_files = harness.processes(), harness.shared_memory()

    def leftovers():
        new = {pid: name for pid, name in harness.processes().items() if pid not in old_processes}
        return new, harness.shared_memory() - old_files

    yield
    deadline = time.monotonic() + 15
    while any(left := leftovers()) and time.monotonic() < deadline:
        time.sleep(0.02)
    for pid in left[0]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for path in left[1]:
        shutil.rmtree(path, ignore_errors=True)
        path.unlink(missing_ok=True)
    assert not any(left), f"left behind: {left}"
