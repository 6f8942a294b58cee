"""Help, and what a mistake on the command line gets."""
import re

import pytest

from harness import convene, run, succeeds

pytestmark = pytest.mark.quick


def test_help_fits_a_screen_and_has_examples():
    overview = succeeds(convene("--help"))
    commands = re.findall(r"^  (\w+(?: \w+)?) {2,}\S", overview, re.MULTILINE)
    commands += re.search("^Also: (.*)", overview, re.MULTILINE)[1].split(", ")
    assert {"run", "up", "down", "wait", "logs"} <= set(commands)
    pages = [succeeds(convene(*name.split(), "--help")) for name in commands if name != "mpiexec"]
    for page in [overview, *pages]:
        lines = page.splitlines()
        assert len(lines) <= 24 and max(map(len, lines)) <= 80, page
        assert "Examples:" in lines


def test_full_help_has_the_rare_options():
    assert "--max-restarts" not in succeeds(run("--help"))
    assert "--max-restarts" in succeeds(run("--help-all"))


def test_version():
    assert re.fullmatch(r"convene \d+\.\d+\.\d+\n", succeeds(convene("--version")))


@pytest.mark.parametrize("words, says", [
    ("rnu true", "did you mean run?"),
    ("-n 2 true", "convene run -n"),
    ("run --lable true", "did you mean --label?"),
    ("run -np 2 true", "did you mean -n?"),
    ("run -hostfile f true", "did you mean --hostfile?"),
    ("run --bind-to cores true", "did you mean core?"),
    ("run", "no program"),
    ("run -n", "-n needs a value"),
    ("run -n 0 true", "-n needs a whole number"),
    ("run -n four true", "not 'four'"),
    ("run -n 99999999 true", "from 1 to 1048576"),
    ("run --timeout soon true", "--timeout needs seconds"),
    ("run --label=yes true", "--label takes no value"),
    ("run -x =1 true", "-x needs the name of a variable"),
    ("run -n 2 --stdin 2 true", "only 2 ranks"),
    ("run true :", "a program must follow ':'"),
    ("run --array 9-1 true", "--array needs indices"),
    ("run --pool nowhere true", "`convene up --name nowhere` starts it"),
    ("run --report /proc/none/report true", "/proc/none/report"),
    ("run --output /proc/none true", "/proc/none"),
    ("run --mca btl self true", "`convene-mpiexec` takes the flags"),
    ("kill -9 job", "`convene kill -s KILL`"),
    ("down --name mine", "`convene down NAME`"),
    ("down a b", "did not expect 'b'"),
])
def test_a_mistake_is_named(words, says):
    result = convene(*words.split())
    assert (result.returncode, result.stdout) == (125, "")
    assert says in result.stderr
    assert all(line.startswith("convene: ") for line in result.stderr.splitlines())


def test_control_characters_are_not_echoed():
    assert "\x1b" not in run("--\x1b[2J", "true").stderr
