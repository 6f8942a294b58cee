"""The user's program, and what its text shows that it does to prepare for its imports."""
from __future__ import annotations

import os
import re
import sys
from typing import Iterator

from .request import Unfit

ARGV = tuple(sys.argv)  # the import may change sys.argv
ASSIGNMENT = r"""(?m)^[^#\n]*?(?:environ\[\s*["'](\w+)["']\s*\]\s*=(?!=)|""" \
             r"""(?:environ\.setdefault|putenv)\(\s*["'](\w+)["'])"""
UPDATE = r"(?m)^[^#\n]*?environ\.update\(([^)]*)"
IMPORT = r"(?m)(?:^|;)[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import|import[ \t]+([\w., \t]+))"


def first_folder() -> str | None:
    """What Python puts first in sys.path, which it does only after `site` has run."""
    program = ARGV[0]
    if os.path.isdir(program) or program.endswith((".zip", ".pyz")):
        return os.path.abspath(program)
    if getattr(sys.flags, "safe_path", False):
        return None
    if program in ("-c", "-", ""):
        return ""
    return os.getcwd() if program == "-m" else os.path.dirname(os.path.realpath(program))


def text_of(path: str) -> str:
    """Empty if there is no such file."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, "rb") as file:
        return file.read(1 << 20).decode("utf-8", errors="replace").lstrip("\ufeff")


def own_text() -> str:
    """Empty if it is not easily found."""
    if ARGV[0] not in ("-c", "-m"):
        return text_of(ARGV[0])
    with open("/proc/self/cmdline", "rb") as file:
        word = os.fsdecode(file.read().split(b"\0")[-len(ARGV) - 1])
    return word if ARGV[0] == "-c" else text_of(word.replace(".", "/") + ".py")


def imports_in(text: str) -> Iterator[tuple[int, str]]:
    for match in re.finditer(IMPORT, text):
        for part in (match[1] or match[2]).split(","):
            for name in part.split()[:1]:
                yield match.start(), name


def variables_set_in(text: str) -> Iterator[str]:
    for match in re.finditer(ASSIGNMENT, text):
        yield match[1] or match[2]
    for arguments in re.findall(UPDATE, text):
        yield from re.findall(r"""(\w+)(?:["']\s*:|\s*=)""", arguments)
    if re.search(r"(?m)^[^#\n]*load_dotenv\(", text):
        for folder in first_folder() or ".", ".":
            yield from re.findall(r"(?m)^(?:export +)?(\w+) *=", text_of(folder + "/.env"))


def preparations(modules: list[str]) -> list[str]:
    """The variables that the script sets, or a module beside it that it imports before `modules`.

    Raises Unfit if the script might find another module of the same name.
    """
    text, folder = own_text(), first_folder() or "."
    packages = {name.partition(".")[0] for name in modules}
    names = list(variables_set_in(text))
    for position, name in imports_in(text):
        package = name.partition(".")[0]
        if package in packages:
            packages.remove(package)
            is_local = any(os.path.exists(f"{folder}/{package}{end}") for end in ("", ".py"))
            if is_local and re.search(r"(?m)^[^#\n]*sys\.path\.insert\(", text[:position]):
                raise Unfit(f"the program changes sys.path before it imports {package}")
        elif packages and name not in sys.modules:
            names += variables_set_in(text_of(f"{folder}/{name.replace('.', '/')}.py"))
    return names
