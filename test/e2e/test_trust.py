"""What another user of the same hosts cannot do to a job."""
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from faults import (WAIT, as_user, environment_of, finishes, needs_root, public_copy, scripted,
                    start_waiting)
from harness import (CONVENE, PREFIX, PYTHON, Background, convene, daemon_on, execute, on, pids_of,
                     run, succeeds)

pytestmark = [needs_root, pytest.mark.quick]
NOBODY = 65534
DISGUISES = {"plain": as_user(NOBODY),
             "showing_the_owners_uid": [*as_user(NOBODY), "unshare", "--map-root-user"]}
each_disguise = pytest.mark.parametrize("stranger", DISGUISES.values(), ids=DISGUISES)


def run_directory():
    [path] = Path("/dev/shm").glob("convene-0-*")
    return path


def open_the_doors():
    """Takes away the first line of defence, to test the second."""
    run_directory().chmod(0o777)
    (run_directory() / "socket").chmod(0o777)


@each_disguise
@pytest.mark.parametrize("front", ["native", "pmix"])
def test_a_stranger_with_a_ranks_environment_cannot_join(front, stranger):
    job = Background("run", "-n", 1, scripted(front), "say:ready,hang")
    job.await_output("ready")
    library = public_copy(PREFIX / "lib/libconvene.so.0")
    env = {**environment_of(*pids_of("scripted")), "LD_LIBRARY_PATH": str(library.parent)}
    program = public_copy(scripted(front))
    for prepare in (lambda: None, open_the_doors):
        prepare()
        attempt = execute(*stranger, program, "join,abort:9", env=env, cwd="/")
        assert attempt.returncode == 99 and "cannot join" in attempt.stderr

    execute(program, "join,abort:7", env=env)  # the same works for the owner
    assert job.wait() == 7


@each_disguise
def test_a_stranger_cannot_see_query_or_signal_a_job(stranger):
    job = start_waiting("native", "--name", "mine")
    assert "mine" in succeeds(convene("ps"))
    job_id = environment_of(pids_of("scripted")[0])["CONVENE_JOB"]
    command = [*stranger, public_copy(CONVENE)]
    open_the_doors()
    assert succeeds(execute(*command, "ps", "-a", "--json", cwd="/")).strip() == "[]"
    for query in ("status", "why", "kvs", "kill"):
        attempt = execute(*command, query, job_id, cwd="/")
        assert attempt.returncode != 0 and "there is no job" in attempt.stderr

    # Nor does a client of its own get further than the refusal.
    reply = succeeds(execute(*stranger, PYTHON, "-Sc", f"""if True:
        import socket
        connection = socket.socket(socket.AF_UNIX)
        connection.connect("{run_directory()}/socket")
        print(connection.makefile("rb").read())""", cwd="/"))
    assert "belongs to another user" in reply and job_id not in reply
    finishes(job)


@each_disguise
def test_a_stranger_cannot_read_a_jobs_files_or_reach_its_pmi_descriptors(stranger):
    job = Background("run", "-n", 2, scripted("pmix"), WAIT, umask=0)
    job.await_output("ready", 2)
    rank, daemon = pids_of("scripted")[0], daemon_on("node0")
    descriptor = environment_of(rank)["PMI_FD"]
    for path in (run_directory(), f"/proc/{rank}/fd/{descriptor}", f"/proc/{daemon}/fd"):
        attempt = execute(*stranger, "ls", "-L", path, cwd="/")
        assert "Permission denied" in attempt.stderr
    assert [path for path in Path("/dev/shm").iterdir() if path.stat().st_mode & 0o077] == []
    finishes(job, 2)


def test_a_strangers_knock_on_the_pmix_port_cannot_fail_a_job_that_has_no_pmix(tmp_path):
    bare = tmp_path / "bin"  # an installation without the PMIx server
    bare.mkdir()
    for name in ("convene", "convened"):
        shutil.copy(PREFIX / "bin" / name, bare)
    job = Background("run", "-n", 1, scripted("pmi1"), WAIT, program=bare / "convene")
    job.await_output("ready")
    port = environment_of(*pids_of("scripted"))["PMIX_SERVER_URI41"].rpartition(":")[2]
    succeeds(execute(*as_user(NOBODY), PYTHON, "-Sc", f"""if True:
        import socket
        assert socket.create_connection(("127.0.0.1", {port})).recv(1) == b""
        """, cwd="/"))
    finishes(job, 1)


def test_knowing_one_run_directory_is_no_help_in_planting_the_next(tmp_path):
    # This stands in for a user who watches the first host, and is quicker than ssh.
    rsh = tmp_path / "rsh"
    rsh.write_text(f"""#!/bin/sh
        seen=$(echo /dev/shm/convene-0-*)
        next=$(echo $seen | sed -E 's/^(.*-0-[^-]*)-0/\\1-1/')
        ssh $1 {" ".join(as_user(NOBODY))} mkdir -p -m 777 $next/bait ${{next%-*}}/bait
        exec ssh "$@" """)
    rsh.chmod(0o755)
    result = run("-H", "node1", "--rsh", rsh, "sh", "-c", "stat -c '%u %a' ${CONVENE_SOCKET%/*}")
    planted = on("node1", "sh", "-c", "ls -d /dev/shm/*/bait; rm -r /dev/shm/convene-0-*").stdout
    assert succeeds(result) == "0 700\n"
    assert len(planted.split()) == 2


def test_a_planted_directory_is_neither_believed_nor_swept(tmp_path):
    planted, link = Path("/dev/shm/convene-0-planted0-0"), Path("/dev/shm/convene-0-planted1-0")
    planted.mkdir()
    (tmp_path / "socket").write_text("the owner's")
    link.symlink_to(tmp_path)
    with socket.socket(socket.AF_UNIX) as decoy:
        decoy.bind(str(planted / "socket"))
        decoy.listen()
        decoy.setblocking(False)
        for path in (planted, link):
            os.lchown(path, NOBODY, NOBODY)
        succeeds(run("-n", 1, "true"))
        assert succeeds(convene("ps", "--json")).strip() == "[]"
        with pytest.raises(BlockingIOError):
            decoy.accept()
    assert (tmp_path / "socket").read_text() == "the owner's"
    link.unlink()
    shutil.rmtree(planted)


def test_only_the_trees_port_is_open_to_the_network():
    job = start_waiting("pmix")
    for host, outward_ports in (("node0", 1), ("node1", 0)):
        addresses = re.findall(r"(\S+):\d+ ", succeeds(on(host, "ss", "-Hltun")))
        assert len([each for each in addresses if each != "127.0.0.1"]) == outward_ports
    finishes(job)
