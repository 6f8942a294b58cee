"""--preimport: ranks that are forked from a warm Python process behave as new processes do."""
import json
import os
import re
import shutil
import signal
import textwrap
from pathlib import Path

import pytest

import harness
from harness import PATIENCE, PROGRAMS, PYTHON, Background, convene, run, succeeds, wait_until
from terminal import Terminal

WARM = ["--preimport", "heavy"]
# It notes each time that it is loaded, and where. It looks for its settings as tqdm does.
HEAVY = """
import os
SETTINGS = {name: value for name, value in os.environ.items() if name.startswith("HEAVY_")}
IMPORTED_BY = os.getpid()
with open("imports", "a") as file:
    file.write(os.uname().nodename + "\\n")
"""
HOW_STARTED = """
import os, heavy
print("ordinary" if heavy.IMPORTED_BY == os.getpid() else "forked")
"""
FALLBACK = r"convene: --preimport cannot be used on node\d, so ranks start the ordinary way\n"


def write(name, text, mode=0o644):
    Path(name).write_text(textwrap.dedent(text).lstrip("\n"))
    os.chmod(name, mode)


def heavy(more=""):
    write("heavy.py", HEAVY + textwrap.dedent(more))


def imports():
    return sorted(Path("imports").read_text().split()) if Path("imports").exists() else []


def pythons():
    return [pid for pid, name in harness.processes().items()
            if name == "python3" and b"main.py" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def fell_back(result, reason, ranks=2):
    assert (result.returncode, result.stdout) == (0, "ordinary\n" * ranks), result.stderr
    assert re.fullmatch(FALLBACK + f".*{reason}.*\n", result.stderr), result.stderr


@pytest.fixture(autouse=True)
def program(leaves_nothing_behind, monkeypatch):
    # Python takes a cached module for current if the file's size and second are the same.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    heavy()
    write("main.py", HOW_STARTED)


@pytest.mark.quick
def test_each_host_imports_once_and_each_rank_prints_what_the_import_did():
    heavy("""
        import sys
        print("hello")
        print("careful", file=sys.stderr)""")
    result = run(*WARM, "-H", "node0,node1", "--ppn", 3, PYTHON, "main.py")
    assert sorted(result.stdout.split()) == ["forked"] * 6 + ["hello"] * 6
    assert (result.returncode, result.stderr) == (0, "careful\n" * 6)
    assert imports() == ["node0", "node1"]


@pytest.mark.parametrize("options", [[], ["--cpus-per-rank", 1]])
def test_a_forked_rank_has_all_that_an_ordinary_one_has(options):
    heavy("""
        import sys
        SOURCE = open(__file__, "rb", buffering=0)
        SOURCE.read(3)
        ERRORS = os.dup(2)
        os.environ["FROM_IMPORT"] = "kept" """)
    os.mkdir("work")
    shutil.move("heavy.py", "work")

    def facts(*flag):
        result = run(*flag, *options, "-n", 2, "--wdir", "work", PYTHON,
                     PROGRAMS / "python_facts.py", input="typed", umask=0o027,
                     env={"PYTHONPATH": os.path.abspath("work")})
        assert (result.returncode, result.stderr) == (0, "to a copy of stderr\n" * 2)
        return sorted(map(json.loads, result.stdout.splitlines()), key=lambda each: each["rank"])

    ordinary, forked = facts(), facts(*WARM)
    assert [each.pop("is_forked") for each in ordinary + forked] == [False, False, True, True]
    assert forked == ordinary
    assert [each["input"] for each in forked] == ["typed", ""]


@pytest.mark.parametrize("command", [
    [PYTHON, "main.py", "-I", "two words"], [PYTHON, "-O", "-W", "error", "-Xutf8", "-m", "main"],
    [PYTHON, "-c", "exec(open('main.py').read())", "one"], ["./main.py", "one"]])
def test_each_way_to_name_a_program(command):
    write("main.py", """
        #!/usr/bin/env -S python3 -s
        import os, sys, heavy
        print(heavy.IMPORTED_BY != os.getpid())
        print(sys.argv, sys.orig_argv, sys.path, sys.flags, sys.warnoptions, __name__, __spec__ and
              __spec__.name, globals().get("__file__"), sorted(globals()), len(sys.meta_path),
              sys.modules["sitecustomize"].__file__)
        raise KeyError("at the end")""", 0o755)
    ordinary, forked = (run(*flag, "-n", 1, *command, env={"PATH": "/usr/bin:/bin"})
                        for flag in ([], WARM))
    assert forked.stdout == ordinary.stdout.replace("False", "True", 1)
    assert forked.returncode == ordinary.returncode == 1
    tracebacks = [each.stderr.partition("convene:")[0] for each in (ordinary, forked)]
    assert tracebacks[0] == tracebacks[1] and "KeyError: 'at the end'" in tracebacks[0]


def test_statuses_exit_handlers_and_unclosed_files():
    heavy("""
        import atexit
        atexit.register(print, "goodbye")""")
    write("main.py", """
        import os, signal, sys, heavy
        def in_a_cycle_with_the_globals(): pass
        rank = int(os.environ["RANK"])
        unclosed = open(f"unclosed{rank}", "w")
        unclosed.write("whole")
        os.kill(os.getpid(), signal.SIGUSR1) if rank == 2 else sys.exit(7 * rank)""")
    result = run(*WARM, "-n", 3, "--keep-going", "--report", "report", PYTHON, "main.py")
    ranks = json.loads(Path("report").read_text())["ranks"]
    assert [rank["exit_code"] for rank in ranks] == [0, 7, 128 + signal.SIGUSR1]
    assert result.stdout == "goodbye\n" * 2 and imports() == ["node0"]
    assert Path("unclosed0").read_text() == Path("unclosed1").read_text() == "whole"


def test_the_import_sees_the_terminal_that_the_rank_will_have():
    heavy("ON_TERMINAL = os.isatty(1)")
    write("main.py", HOW_STARTED + "print(heavy.ON_TERMINAL, os.isatty(1))")
    with Terminal(harness.CONVENE, "run", *WARM, "-n", 1, PYTHON, "main.py") as terminal:
        assert terminal.wait() == 0 and terminal.screen.split() == ["forked", "True", "True"]


def test_each_program_has_its_own_import():
    heavy("COLOUR = os.environ['COLOUR']")
    write("main.py", "import os, heavy; print(heavy.COLOUR, os.environ['RANK'])")
    red, blue = (["-n", 2, "-x", f"COLOUR={each}", PYTHON, "main.py"] for each in ("red", "blue"))
    assert sorted(succeeds(run(*WARM, *red, ":", *blue)).splitlines()) == [
        "blue 2", "blue 3", "red 0", "red 1"]
    assert len(imports()) == 2


@pytest.mark.parametrize("module, start", [("mpi4py", "forked"), ("mpi4py.MPI", "ordinary")])
def test_mpi_starts_in_the_ranks(module, start):
    write("main.py", HOW_STARTED + "from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1))")
    result = run("--preimport", f"heavy,{module}", "-n", 2, PYTHON, "main.py")
    assert (result.returncode, sorted(result.stdout.split())) == (0, ["2", "2", start, start])
    assert bool(re.match(FALLBACK, result.stderr)) == (start == "ordinary"), result.stderr


def test_multiprocessing():
    write("main.py", """
        import multiprocessing, os, heavy
        def rank(_): return os.environ["RANK"]
        if __name__ == "__main__":
            for method in "fork", "spawn":
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(heavy.IMPORTED_BY != os.getpid(), *pool.map(rank, [0]))""")
    assert sorted(succeeds(run(*WARM, "-n", 2, PYTHON, "main.py")).splitlines()) == [
        "True 0", "True 0", "True 1", "True 1"]


@pytest.mark.parametrize("seed", ["", "random.seed(5)", "random.setstate(FIXED.getstate())"])
def test_random_numbers_differ_unless_they_were_seeded(seed):
    heavy(f"""
        import random
        FREE, FIXED = random.Random(), random.Random(1)
        {seed}""")
    write("main.py", """
        import heavy, random
        print(heavy.FREE.random(), heavy.FIXED.random(), random.random())""")
    lines = succeeds(run(*WARM, "-n", 3, PYTHON, "main.py")).splitlines()
    assert [len(set(column)) for column in zip(*map(str.split, lines))] == [3, 1, 1 if seed else 3]
    assert imports() == ["node0"]


IN_WARM_PROCESS = 'b"preimport-getenv" in open("/proc/self/maps", "rb").read()'


@pytest.mark.parametrize("code, reason", [
    ("os.environ['LOCAL_RANK']", "reads LOCAL_RANK"),
    ("[int(v) for k, v in os.environ.items() if k == 'RANK']", "reads RANK"),
    ("kept = dict(os.environ.items())", "keeps a copy"),
    ("import ctypes; ctypes.CDLL(None).getenv(b'PMI_FD')", "reads PMI_FD"),
    ("import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()", "a thread"),
    ("import socket; kept = socket.socket()", r"leaves socket:\S+ open"),
    ("kept = open('log', 'w')", "log open"),
    ("import mmap; kept = mmap.mmap(-1, 1)", "maps"),
    ("import tempfile; kept = tempfile.TemporaryDirectory()", "temporary folder"),
    ("import random; random.random()", "has not seeded"),
    ("import sys; sys.path.insert(0, 'vendor')", "sys.path"),
    ("os.chdir('/')", "working directory"),
    ("import subprocess; subprocess.run('true')", "runs true"),
    (f"if {IN_WARM_PROCESS}: os.system('sleep 600 &')", "child process"),
    ("os.read(0, 1)", "reads standard input"),
    (f"if {IN_WARM_PROCESS}: os.spawnlp(os.P_NOWAIT, 'sleep', 'sleep', '600')", "child process"),
    (f"if {IN_WARM_PROCESS}: raise ValueError('no luck')", "no luck"),
    (f"if {IN_WARM_PROCESS}: os._exit(3)", "ended during the import"),
    (f"while {IN_WARM_PROCESS}: print('x' * 9999)", "prints more"),
])
def test_an_import_that_cannot_be_shared(code, reason):
    heavy(code)
    fell_back(run(*WARM, "-H", "node0,node1", PYTHON, "main.py"), reason)


@pytest.mark.parametrize("code, reason", [
    ("os.environ.copy()", "the import reads"), ("time.sleep(600)", "did not finish in 1 s")])
def test_an_import_that_is_stopped_releases_its_lock(code, reason):
    heavy(f"""
        import time
        if {IN_WARM_PROCESS}:
            try:
                os.mkdir("lock")
                {code}
            finally:
                os.rmdir("lock")""")
    env = {"CONVENE_PREIMPORT_WAIT": "1"} if "sleep" in code else {}
    fell_back(run(*WARM, "-n", 2, PYTHON, "main.py", env=env), reason)
    assert not os.path.exists("lock")


@pytest.mark.parametrize("slow_host", ["node0", "node1"], ids=["at_work", "spare"])
def test_ctrl_c_lets_an_import_release_its_lock(slow_host):
    heavy(f"""
        import time
        if os.uname().nodename == "{slow_host}":
            try:
                os.mkdir("lock")
                time.sleep(600)
            finally:
                time.sleep(0.3)
                os.rmdir("lock")""")
    write("main.py", "import time; time.sleep(600)")
    job = Background("run", *WARM, "-H", "node0,node1", "--ppn", 2, "--spares", 1,
                     "--max-restarts", 1, PYTHON, "main.py")
    wait_until(lambda: os.path.exists("lock"))
    job.signal(signal.SIGINT)
    assert job.wait() == 130 and "--preimport" not in job.stderr
    wait_until(lambda: not os.path.exists("lock"))


def test_a_restart_waits_for_the_import_that_is_under_way():
    heavy("""
        import time
        # Unlike a look at the file's name, this does not make the import depend on it.
        with open("restarts", "a") as file:
            while os.uname().nodename == "node1" and file.seek(0, os.SEEK_END) == 0:
                time.sleep(0.01)""")
    write("main.py", HOW_STARTED + textwrap.dedent("""
        import time
        while "node1" not in open("imports").read():
            time.sleep(0.01)
        if os.environ["CONVENE_ATTEMPT"] == "0":
            exit(1)
        print(file=open("restarts", "a"), flush=True)"""))
    result = run(*WARM, "-H", "node0,node1", "--max-restarts", 1, PYTHON, "main.py")
    assert (result.returncode, result.stdout) == (0, "forked\n" * 3), result.stderr
    assert imports() == ["node0", "node1"]


def test_an_import_that_catches_everything_does_not_go_on_as_a_rank():
    heavy(f"""
        try: RANK = os.environ["RANK"]
        except: RANK = "0"
        if {IN_WARM_PROCESS}: open("went-on", "w").close()""")
    fell_back(run(*WARM, "-n", 2, PYTHON, "main.py"), "reads RANK")
    assert not os.path.exists("went-on")


def test_a_temporary_folder_is_neither_shared_nor_left():
    heavy("""
        import atexit, tempfile
        tempfile.tempdir = os.path.abspath("scratch")
        atexit.register(os.rmdir, tempfile.mkdtemp())""")
    os.mkdir("scratch")
    fell_back(run(*WARM, "-n", 2, PYTHON, "main.py"), "temporary folder")
    assert not os.listdir("scratch")


@pytest.mark.parametrize("name, text, reason", [
    ("random.py", "", "random.py has the name"),
    ("first.py", "import os; os.environ.update(MODE='x')", "sets MODE"),
    ("main.py", "import sys; sys.path.insert(0, 'lib')" + HOW_STARTED, "changes sys.path")])
def test_a_program_that_prepares_for_the_import(name, text, reason):
    heavy("MODE = os.environ.get('MODE')")
    write("first.py", "")
    write("main.py", "import first" + HOW_STARTED)
    write(name, text)
    fell_back(run(*WARM, "-n", 2, PYTHON, "main.py"), reason)


def test_an_error_in_the_warm_process_does_not_run_the_program_there():
    heavy(f"if {IN_WARM_PROCESS}: import socket; socket.socket.recvmsg = None")
    write("main.py", HOW_STARTED + "open(f'ran{os.getpid()}', 'w').close()")
    fell_back(run(*WARM, "-n", 2, PYTHON, "main.py"), "did not fork")
    assert len(list(Path().glob("ran*"))) == 2


def test_a_restart_imports_again_if_what_the_import_read_has_changed():
    heavy("SEEN = len(os.listdir('saved')), open('config').read(), os.path.exists('done')")
    write("config", "old")
    os.mkdir("saved")
    write("main.py", """
        import os, heavy
        print(*heavy.SEEN, len(open("imports").readlines()))
        for name in ["log", "saved/1", "config", "done"][int(os.environ["CONVENE_ATTEMPT"]):]:
            with open(name, "w") as file:
                file.write("new")
            exit(1)""")
    result = run(*WARM, "-n", 1, "--max-restarts", 4, PYTHON, "main.py")
    assert result.stdout.splitlines() == [
        "0 old False 1", "0 old False 1", "1 old False 2", "1 new False 3", "1 new True 4"]


def test_an_import_that_keeps_its_cpus_is_not_shared_with_other_cpus():
    heavy("CPUS = sorted(os.sched_getaffinity(0))")
    write("main.py", "import os, heavy; print(heavy.CPUS == sorted(os.sched_getaffinity(0)))")
    result = run(*WARM, "-n", 2, "--cpus-per-rank", 1, PYTHON, "main.py")
    assert result.stdout == "True\n" * 2 and "which CPUs" in result.stderr


def test_a_job_can_be_ended_during_the_import():
    heavy("import time; time.sleep(600)")
    job = Background("run", *WARM, "-n", 4, PYTHON, "main.py")
    wait_until(imports)
    job.signal(signal.SIGTERM)
    assert job.wait() != 0 and "preimport" not in job.stderr and imports() == ["node0"]


@pytest.mark.parametrize("command, reason", [
    (["./wrapper"], "neither Python nor"), (["./python"], "a wrapper script"),
    ([PYTHON, "-uE", "main.py"], "flag -E"), ([PYTHON, "sets.py"], "sets OMP_NUM_THREADS")])
def test_a_program_that_cannot_be_forked(command, reason):
    for name in "wrapper", "python":
        write(name, f"#!/bin/sh\nexec {PYTHON} main.py\n", 0o755)
    write("sets.py", "import os\nos.environ['OMP_NUM_THREADS'] = '1'\n" + HOW_STARTED)
    fell_back(run(*WARM, "-n", 2, *command), reason)


def test_ranks_whose_threads_are_pinned_share_no_import():
    result = run(*WARM, "-n", 2, "--cpus-per-rank", 1, "-x", "OMP_PROC_BIND=true",
                 PYTHON, "main.py")
    assert sorted(result.stdout.split()) == ["forked", "ordinary"]
    assert re.fullmatch(FALLBACK + ".*pinned.*\n", result.stderr)


@pytest.mark.parametrize("modules", ["", "a,,b", "a b", "heavy.py;", "../heavy"])
def test_what_is_no_list_of_modules(modules):
    result = run("--preimport", modules, "-n", 1, PYTHON, "main.py")
    assert result.returncode != 0 and "--preimport needs" in result.stderr and not imports()


def test_restarts_share_the_import_until_a_module_is_edited():
    heavy("VERSION = 'old'")
    write("main.py", """
        import os, sys, heavy
        attempt = int(os.environ["CONVENE_ATTEMPT"])
        print("first", heavy.VERSION, len(open("imports").readlines()))
        if attempt < 2:
            name, old, new = [("main.py", "first", "second"), ("heavy.py", "old", "new")][attempt]
            text = open(name).read().replace(old, new, 1)
            open(name, "w").write(text)
            sys.exit(1)""")
    result = run(*WARM, "-n", 1, "--max-restarts", 2, PYTHON, "main.py")
    assert (result.returncode, result.stdout) == (0, "first old 1\nsecond old 1\nsecond new 2\n")


def test_a_warm_process_that_has_died_is_replaced():
    write("main.py", HOW_STARTED + textwrap.dedent("""
        if os.environ["CONVENE_ATTEMPT"] == "0":
            os.kill(heavy.IMPORTED_BY, 9)
            exit(1)"""))
    result = run(*WARM, "-n", 1, "--max-restarts", 1, PYTHON, "main.py")
    assert (result.returncode, result.stdout, len(imports())) == (0, "forked\n" * 2, 2)


@pytest.mark.parametrize("options", [[], ["--cpus-per-rank", 1]])
def test_a_spare_is_warm_before_it_is_needed(options):
    write("main.py", HOW_STARTED + textwrap.dedent(f"""
        import time
        time.sleep({PATIENCE} if os.environ["CONVENE_ATTEMPT"] == "0" else 0)"""))
    job = Background("run", *WARM, *options, "-H", harness.HOST_LIST, "--ppn", 1, "--spares", 1,
                     "--max-restarts", 1, PYTHON, "main.py")
    job.await_output("forked", 2)
    wait_until(lambda: imports() == harness.HOSTS)
    os.kill(harness.daemon_on("node1"), signal.SIGKILL)
    assert (job.wait(), job.stdout) == (0, "forked\n" * 4)
    assert "node2 takes over" in job.stderr and imports().count("node2") == 1


def test_an_array_shares_the_import_and_the_next_run_does_not(pool):
    heavy("COLOUR = os.environ['COLOUR']")
    write("main.py", "import os, heavy; print(heavy.COLOUR, os.environ['CONVENE_ARRAY_INDEX'])")
    for count, colour in enumerate(["red", "blue"], 1):
        result = run(*WARM, "-H", "node1", "-n", 1, "--array", "1-6", "-x", f"COLOUR={colour}",
                     PYTHON, "main.py")
        assert sorted(re.findall(rf"{colour} (\d)", result.stdout)) == list("123456")
        assert result.returncode == 0 and imports() == ["node1"] * count
        wait_until(lambda: not pythons(), "the warm process to end")


def test_shipped_modules_are_imported_from_the_copies(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CONVENE_SHIP_DIR", str(tmp_path_factory.mktemp("copies")))
    write("main.py", HOW_STARTED + "print(os.path.dirname(heavy.__file__) == os.getcwd())")
    result = run(*WARM, "-H", "node1", "-n", 2, "--ship", "main.py", "--ship", "heavy.py", PYTHON,
                 "main.py")
    assert sorted(result.stdout.split()) == ["True", "True", "forked", "forked"], result.stderr
    assert not imports()


def waiting_job():
    write("main.py", f"""
        import subprocess, time, heavy
        def lingering():
            subprocess.Popen(["setsid", "sleep", "{PATIENCE * 2}"])
            print("up")
            time.sleep({PATIENCE * 2})
        lingering()""")
    job = Background("run", *WARM, "-H", "node1", "-n", 2, PYTHON, "main.py")
    job.await_output("up", 2)
    assert imports() == ["node1"]
    return job


@pytest.mark.peer("py-spy")
def test_why_shows_a_forked_ranks_stack(monkeypatch):
    monkeypatch.setenv("PATH", f"{harness.PEERS}/py-spy/bin:{os.environ['PATH']}")
    job = waiting_job()
    report = convene("why").stdout
    job.signal(signal.SIGTERM)
    job.wait()
    assert "lingering" in report and "convene_preimport" not in report


def test_nothing_outlives_a_daemon_that_is_killed():
    job = waiting_job()
    os.kill(harness.daemon_on("node1"), signal.SIGKILL)
    assert job.wait() == 125
    wait_until(lambda: not pythons(), "the ranks and the warm process to end")


@pytest.mark.peer("torch")
def test_a_seeded_training_run_ends_with_the_same_weights():
    write("main.py", f"""
        import os, runpy, sys
        was_loaded = "torch" in sys.modules
        import numpy.random, torch
        print("draws", was_loaded, torch.rand(1).item(), numpy.random.rand(),
              torch.get_num_threads(), *torch.utils.data.DataLoader([7], num_workers=1))
        runpy.run_path("{PROGRAMS / 'train.py'}")""")

    def train(*flag):
        Path("checkpoint").unlink(missing_ok=True)
        result = run(*flag, "-n", 2, harness.PEERS / "torch/bin/python", "main.py", 5, 0,
                     timeout=300)
        assert result.returncode == 0 and "convene" not in result.stderr, result.stderr
        [weights] = re.findall("weights.*", result.stdout)
        return weights, *zip(*map(str.split, re.findall("draws (.*)", result.stdout)))

    ordinary, forked = train(), train("--preimport", "torch,numpy.random")
    assert forked[0] == ordinary[0] and forked[4:] == ordinary[4:]
    assert forked[1] == ("True", "True") and len(set(forked[2])) == len(set(forked[3])) == 2
