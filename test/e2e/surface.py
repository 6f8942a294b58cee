"""What the installed commands say that they offer."""
import functools
import re

from harness import PREFIX, convene, execute, succeeds


@functools.cache
def commands():
    overview = succeeds(convene("--help"))
    rare = re.search("^Also: (.*)", overview, re.MULTILINE)[1].split(", ")
    return re.findall(r"^  (\w+(?: \w+)?) {2,}\S", overview, re.MULTILINE) + rare


@functools.cache
def full_help(command):
    return succeeds(convene(*command.split(), "--help-all"))


def daemon_help():
    return succeeds(execute(PREFIX / "bin/convened", "--help"))


def flags_in(text):
    rows = re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)", text, re.MULTILINE)
    return {flag for row in rows for flag in row.split(", ")}


def flags(command):
    return flags_in(full_help(command))
