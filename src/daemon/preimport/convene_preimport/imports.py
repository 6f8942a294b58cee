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
from importlib.machinery import PathFinder
from typing import Iterator

from .inputs import stamp_of
from .program import ARGV, first_folder
from .request import Unfit


def check_hidden_modules(folder: str) -> None:
    """All that follows sitecustomize in sys.modules was loaded for convene, not for the program."""
    loaded = list(sys.modules)
    for name in loaded[loaded.index("sitecustomize") + 1:]:
        origin = getattr(getattr(sys.modules[name], "__spec__", None), "origin", None)
        if "." not in name and origin not in ("built-in", "frozen"):
            spec = PathFinder.find_spec(name, [folder])
            if spec and spec.origin and spec.origin != origin:
                raise Unfit(f"{spec.origin} has the name of a module that convene needs")


def customize_site() -> None:
    """The daemon's sitecustomize has hidden any other, and usercustomize comes after it."""
    ours = sys.modules.pop("sitecustomize")
    site.execsitecustomize()
    sys.modules.setdefault("sitecustomize", ours)  # its import has yet to finish
    if site.ENABLE_USER_SITE:
        site.execusercustomize()


@contextlib.contextmanager
def as_in_the_program() -> Iterator[None]:
    # Frozen objects would not be finalized, nor their files flushed. Handlers run in reverse order,
    # so this one comes after all of the program's.
    atexit.register(gc.unfreeze)
    directory, folder = os.getcwd(), first_folder()
    if folder is not None:
        check_hidden_modules(folder)
    customize_site()
    if folder is not None:
        sys.path.insert(0, folder)
    thresholds = gc.get_threshold()
    gc.set_threshold(0)  # an import makes little garbage, and a tenth of its time goes to looking
    yield
    if gc.get_threshold()[0] == 0:
        gc.set_threshold(*thresholds)
    # Python has yet to look for the program, and to put its folder first in sys.path.
    if os.getcwd() != directory:
        raise Unfit("the import changes the working directory")
    if folder is not None and sys.path[:1] != [folder]:
        raise Unfit("the import puts a folder before the program's own in sys.path")
    if folder is not None:
        del sys.path[0]
    flush_streams()


def flush_streams() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    ctypes.CDLL(None).fflush(None)


def load(modules: list[str]) -> None:
    for name in modules:
        __import__(name)


class Sources:
    """The files of all the modules that are loaded, and the folders in which the program lies."""

    def __init__(self) -> None:
        self._began_at = time.time_ns()
        self._directory = os.getcwd()
        self._places = self._find_places()
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._was_edited = False

    def _find_places(self) -> tuple[object, ...]:
        script = os.path.realpath(os.path.join(self._directory, ARGV[0]))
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
