"""The manual pages in man, and the completions in the shells that they are for."""
import os
import pty
import select
import subprocess
from pathlib import Path

import pytest

import surface
from harness import PATIENCE, PREFIX, Background, convene, execute, succeeds, wait_until

SHARE = PREFIX / "share"
PATH = {"PATH": f"{PREFIX}/bin:{os.environ['PATH']}"}


def man(page):
    # man finds the pages from PATH.
    return succeeds(execute("man", "--warnings", page, env={**PATH, "MANWIDTH": "200"}))


def test_each_command_has_a_page_with_all_its_flags_and_examples():
    overview = man("convene")
    for command in surface.commands():
        name = "convene-" + command.replace(" ", "-")
        assert f"{name}(1)" in overview
        page = " ".join(man(name).split())
        for line in surface.full_help(command).splitlines()[2:]:
            if line.startswith(" "):
                assert " ".join(line.split()) in page


def test_the_daemon_has_a_page():
    page = man("convened")
    assert "The per-host daemon" in page
    assert all(flag in page for flag in surface.flags_in(surface.daemon_help()))


def offers_at_a_terminal(command, setup, line):
    """Types a line and a tab. The setup has the shell write what it offers to ./offers."""
    Path("setup").write_text(setup)
    Path("offers").unlink(missing_ok=True)
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(["setsid", "--ctty", *command], stdin=theirs, stdout=theirs,
                             stderr=theirs, env={**os.environ, **PATH, "TERM": "dumb"})
    shown = b""

    def reached(condition):
        nonlocal shown
        while select.select([ours], [], [], 0)[0]:
            shown += os.read(ours, 4096)
        return condition()

    try:
        os.write(ours, b". ./setup; PS1=READY'> '\n")
        wait_until(lambda: reached(lambda: b"READY> " in shown), "the prompt")
        os.write(ours, line.encode() + b"\t")
        wait_until(lambda: reached(Path("offers").exists), "the completion")
    finally:
        shell.kill()
        shell.wait(PATIENCE)
        os.close(ours)
        os.close(theirs)
    return Path("offers").read_text().splitlines()


def bash(line):
    return offers_at_a_terminal(["bash", "--norc"], f"""
        unset HISTFILE
        XDG_DATA_DIRS='{SHARE}'
        . /usr/share/bash-completion/bash_completion
        __load_completion {line.split()[0]}
        spy() {{ _convene "$@"; printf '%s\\n' "${{COMPREPLY[@]}}" >seen; mv seen offers; }}
        complete -F spy convene convene-mpiexec
        """, line)


def zsh(line):
    return offers_at_a_terminal(["zsh", "-f"], f"""
        fpath=('{SHARE}/zsh/site-functions' /usr/share/zsh/functions/Completion/{{,Base,Unix,Zsh}})
        autoload -U compinit && compinit -u -d ~+/../zcompdump
        compadd() {{
          local -a found
          [[ $* == *-[OAD]\\ * ]] || builtin compadd -O found "$@"
          print -rl -- $found >>seen
          builtin compadd "$@"
        }}
        spy() {{ : >seen; zle complete-word; mv seen offers }}
        zle -N spy && bindkey '^I' spy
        """, line)


def fish(line):
    output = succeeds(execute("fish", "-c", "complete -C $argv[1]", line, env={
        **PATH, "XDG_DATA_DIRS": str(SHARE), "HOME": str(Path.cwd().parent / "fish")}))
    return [row.split("\t")[0] for row in output.splitlines()]


@pytest.fixture(params=[bash, zsh, fish])
def offers(request):
    for directory in ("generated_completions", "completions"):  # or fish starts to fill them
        Path("../fish/.local/share/fish", directory).mkdir(parents=True, exist_ok=True)
    return lambda line: {word.rstrip("/=").split("=")[-1] for word in request.param(line) if word}


def test_commands_and_flags_are_completed(offers):
    assert offers("convene ") == {command.split()[0] for command in surface.commands()}
    assert offers("convene fabric ") == {"check", "bench"}
    assert offers("convene run -") - {"-", "-h", "--help", "--help-all"} == surface.flags("run")
    assert offers("convene fabric bench --pat") == {"--pattern"}
    assert offers("convene-mpiexec --tag") == {"--tag-output"}


def test_values_are_completed(offers):
    Path("out").mkdir()
    Path("other").touch()
    assert offers("convene run -n 2 --bind-to n") == {"none", "numa"}
    assert offers("convene run --bind-to=no") == {"none"}
    assert offers("convene run --output ou") == {"out"}
    assert offers("convene run --hostfile ot") == {"other"}


def test_options_end_at_the_program_and_start_again_after_a_colon(offers):
    assert "hostname" in offers("convene run -n 2 hostna")
    assert offers("convene run true --lab") == set()
    assert offers("convene run true : --wd") == {"--wdir"}


def test_jobs_are_completed(offers):
    job = Background("run", "-n", 1, "--name", "solver", "sleep", PATIENCE)
    try:
        wait_until(lambda: "solver" in convene("ps").stdout)
        assert offers("convene why sol") == {"solver"}
    finally:
        job.process.terminate()
        job.wait()
