"""No public name may disappear. The lists are in public/; see docs/internals/testing.md."""
import json
import os
import re
from pathlib import Path

import pytest

import surface
from harness import PATIENCE, PREFIX, Background, convene, execute, run, succeeds, wait_until


def compare(kind, present):
    path = Path(__file__).parent / "public" / f"{kind}.txt"
    promised = set(path.read_text().splitlines())
    if os.environ.get("CONVENE_ADD_PUBLIC_NAMES"):
        path.write_text("".join(f"{name}\n" for name in sorted(promised | present)))
    assert sorted(promised - present) == [], "these names are gone"
    return present - promised


def require_listed(new):
    assert not new or os.environ.get("CONVENE_ADD_PUBLIC_NAMES"), \
        f"new names: {sorted(new)}; to list them, run this test with CONVENE_ADD_PUBLIC_NAMES=1"


def test_symbols():
    present = set()
    for name in ("libconvene.so", "libconvene-fabric.so"):
        library = PREFIX / "lib" / name
        [soname] = re.findall(r"SONAME +(\S+)", succeeds(execute("objdump", "-p", library)))
        symbols = succeeds(execute("nm", "-Dgj", "--defined-only", library))
        present |= {f"{soname} {symbol}" for symbol in symbols.split()}
    require_listed(compare("symbols", present))


def test_commands_and_flags():
    present = {f"convened {flag}" for flag in surface.flags_in(surface.daemon_help())}
    for command in surface.commands():
        present |= {f"convene {command} {flag}".strip() for flag in surface.flags(command) | {""}}
    require_listed(compare("flags", present))


def paths(value, path):
    """Every field of a JSON value, as in "ps [].id"."""
    if isinstance(value, dict):
        return {found for key, member in value.items()
                for found in {f"{path}.{key}"} | paths(member, f"{path}.{key}")}
    if isinstance(value, list):
        return {found for member in value for found in paths(member, f"{path}[]")}
    return set()


def fields(command, *arguments):
    result = convene(*command.split(), *arguments, "--json")
    assert result.returncode == 0, result.stderr
    return paths(json.loads(result.stdout), f"{command} ")


@pytest.fixture
def waiting_job():
    """Rank 0 has put a key and waits in a fence, which rank 1 never joins."""
    script = f"""
        if [ $CONVENE_RANK = 0 ]; then
          ask() {{ echo "$*" >&$PMI_FD; read -r reply <&$PMI_FD; }}
          ask cmd=init pmi_version=1 pmi_subversion=1
          ask cmd=get_my_kvsname
          ask cmd=put kvsname=${{reply##*kvsname=}} key=k value=v
          ask cmd=barrier_in
        fi
        echo up; exec sleep {PATIENCE}"""
    job = Background("run", "-H", "node0,node1", "-n", 2, "bash", "-c", script)
    try:
        job.await_output("up")
        wait_until(lambda: json.loads(convene("why", "--json").stdout)["waiting"] == [0])
        yield
    finally:
        job.process.terminate()
        job.wait()


# These are checked one way only, as some fields show only in some states.
def test_json_of_job_state(waiting_job):
    compare("json-state", set().union(*map(fields, ["ps", "status", "why", "kvs", "peers"])))


def test_json_of_a_run():
    assert run("-n", 1, "--report", "report", "false").returncode == 1
    plan = succeeds(run("-n", 1, "--dry-run", "--json", "true"))
    compare("json-run", paths(json.loads(Path("report").read_text()), "run --report ") |
            paths(json.loads(plan), "run --dry-run "))


def test_json_of_the_fabric():
    hosts = ["-H", "node0,node1"]
    compare("json-fabric", fields("fabric check", *hosts) |
            fields("fabric bench", *hosts, "--op", "put", "--size", 8, "--count", 10))


def test_json_of_the_doctor():
    compare("json-doctor", fields("doctor", "-H", "node0,node1", "true"))
