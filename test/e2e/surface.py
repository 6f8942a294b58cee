"""What the installed commands say that they offer."""
import functools
import re

from harness import PREFIX, convene, execute, succeeds


@functools.cache
def commands():
    return re.findall(r"^  (\w+(?: \w+)?) {2,}\S", succeeds(convene("--help")), re.MULTILINE)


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
