"""Importing the modules as the program would, and noticing when their files change."""
from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import os
import site
import sys
import time
from typing import Iterator


def first_folder() -> str | None:
    """What Python puts first in sys.path, which it does only after `site` has run."""
    program = sys.argv[0]
    if os.path.isdir(program) or program.endswith((".zip", ".pyz")):
        return os.path.abspath(program)
    if getattr(sys.flags, "safe_path", False):
        return None
    if program in ("-c", "-", ""):
        return ""
    return os.getcwd() if program == "-m" else os.path.dirname(os.path.realpath(program))


def text_of_program() -> str:
    """Empty if it is not easily found."""
    path = sys.argv[0]
    if path in ("-c", "-m"):
        with open("/proc/self/cmdline", "rb") as file:
            word = os.fsdecode(file.read().split(b"\0")[-len(sys.argv) - 1])
        if path == "-c":
            return word
        path = word.replace(".", "/") + ".py"
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return file.read(1 << 20).decode(errors="replace")


def customize_site() -> None:
    """The daemon's sitecustomize has hidden any other, and usercustomize comes after it."""
    ours = sys.modules.pop("sitecustomize")
    site.execsitecustomize()
    sys.modules.setdefault("sitecustomize", ours)  # its import has yet to finish
    if site.ENABLE_USER_SITE:
        site.execusercustomize()


@contextlib.contextmanager
def as_in_the_program() -> Iterator[None]:
    # Handlers run in reverse order. Frozen objects would not be finalized, nor their files flushed.
    atexit.register(gc.unfreeze)
    customize_site()
    folder = first_folder()
    if folder is not None:
        sys.path.insert(0, folder)
    thresholds = gc.get_threshold()
    gc.set_threshold(0)  # an import makes little garbage, and a tenth of its time goes to looking
    yield
    if gc.get_threshold()[0] == 0:
        gc.set_threshold(*thresholds)
    if folder in sys.path:
        sys.path.remove(folder)
    sys.stdout.flush()
    sys.stderr.flush()
    ctypes.CDLL(None).fflush(None)


def load(modules: list[str]) -> None:
    for name in modules:
        __import__(name)


def stamp_of(path: str) -> tuple[int, ...]:
    try:
        facts = os.stat(path)
    except OSError:
        return ()
    return facts.st_ino, facts.st_size, facts.st_ctime_ns


class Sources:
    """The files of all the modules that are loaded, and the folders in which the program lies."""

    def __init__(self) -> None:
        self._began_at = time.time_ns()
        self._directory = os.getcwd()
        self._places = self._find_places()
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._was_edited = False

    def _find_places(self) -> tuple[object, ...]:
        script = os.path.realpath(os.path.join(self._directory, sys.argv[0]))
        return stamp_of(self._directory)[:1], os.path.dirname(script)

    def note(self, own_folder: str) -> None:
        now = time.time_ns()
        for module in list(sys.modules.values()):
            # A lazy module would load on any ordinary look at it.
            with contextlib.suppress(AttributeError):
                path = object.__getattribute__(module, "__dict__").get("__file__")
                if isinstance(path, str) and not path.startswith(own_folder):
                    self._stamps[path] = stamp_of(path)
        self._was_edited = any(stamp and self._began_at < stamp[-1] <= now
                               for stamp in self._stamps.values())

    def have_changed(self) -> bool:
        """A file that was written during the import may have been read before that."""
        return self._was_edited or self._find_places() != self._places or any(
            stamp_of(path) != stamp for path, stamp in self._stamps.items())
