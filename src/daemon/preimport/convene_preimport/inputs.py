"""What the import takes from its surroundings, besides variables: files, programs and CPUs."""
from __future__ import annotations

import contextlib
import functools
import operator
import os
import sys
import weakref
from os import sched_getaffinity, stat
from stat import S_ISDIR
from typing import Any, Iterator

from .request import Unfit

# Libraries ask these about the host, and get the same answer in every rank.
NEUTRAL_PROGRAMS = ("ldconfig", "uname", "lscpu", "file", "git", "gcc", "cc", "ld", "objdump")
# These list the script's folder in search of modules, and a job often writes its results there.
MODULE_FINDERS = ("importlib", "_frozen_importlib", "zipimport", "pkg_resources")


def stamp_of(path: str, with_entries: bool = True) -> tuple[int, ...]:
    try:
        facts = stat(path)
    except (OSError, ValueError):
        return ()
    if S_ISDIR(facts.st_mode) and not with_entries:
        return (facts.st_ino,)
    return facts.st_ino, facts.st_size, facts.st_ctime_ns


class Cpus(set):  # type: ignore[type-arg]
    """Most imports only count their CPUs, which gives the same answer in each rank."""
    were_listed = False

    def __iter__(self) -> Iterator[int]:
        Cpus.were_listed = True
        return super().__iter__()


class Inputs:
    def __init__(self) -> None:
        self._is_watching = False
        self._stamps: dict[tuple[str, bool], tuple[int, ...]] = {}
        self._temporary: list[str] = []
        self._programs: list[str] = []
        self._cpus: list[weakref.ref[Cpus]] = []

    def _note_path(self, path: object, with_entries: bool) -> None:
        if not self._is_watching or not isinstance(path, (str, bytes, os.PathLike)):
            return
        name = os.path.join(os.getcwd(), os.fsdecode(path))
        if not name.startswith(("/proc/", "/sys/", "/dev/", *self._temporary)) and (
                (name, with_entries) not in self._stamps):
            self._stamps[name, with_entries] = stamp_of(name, with_entries)

    def _note_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.listdir", "os.scandir"):
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
                return
            caller = sys._getframe().f_back
            if not str(caller and caller.f_globals.get("__name__")).startswith(MODULE_FINDERS):
                self._note_path(arguments[0] or ".", with_entries=event != "open")
        elif event in ("tempfile.mkdtemp", "tempfile.mkstemp"):
            if not stamp_of(arguments[0]):  # a name that is taken is someone else's
                self._temporary.append(os.path.abspath(os.fsdecode(arguments[0])))
        elif event == "os.system":
            self._programs.append("a shell")
        elif event == "subprocess.Popen" and arguments[3] is None:  # it inherits the variables
            self._programs.append(os.path.basename(os.fsdecode(arguments[0])))

    def _stat(self, path: Any, **options: Any) -> os.stat_result:
        self._note_path(path, with_entries=False)
        return stat(path, **options)

    def _get_cpus(self, pid: int) -> set[int]:
        if not self._is_watching:
            return sched_getaffinity(pid)
        cpus = Cpus(sched_getaffinity(pid))
        self._cpus.append(weakref.ref(cpus))
        return cpus

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """Python has no audit event for os.stat, which is behind os.path.exists and the like."""
        module: Any = os
        hook: Any = functools.partial(self._note_event)
        sys.addaudithook(hook)
        for functions in os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks:
            functions.add(self._stat)
        module.stat, module.sched_getaffinity = self._stat, self._get_cpus
        self._is_watching = True
        try:
            yield
        finally:
            self._is_watching = False
            module.stat, module.sched_getaffinity = stat, sched_getaffinity
            # An audit hook cannot be removed, so it becomes a C function that does nothing.
            hook.__setstate__((operator.is_, (), None, None))

    def check(self) -> None:
        for path in filter(os.path.lexists, self._temporary):
            kind = "folder" if os.path.isdir(path) else "file"
            raise Unfit(f"the import makes a temporary {kind}, which the ranks would share")
        for program in self._programs:
            if program not in NEUTRAL_PROGRAMS:
                raise Unfit(f"the import runs {program}, which would see only one rank's variables")

    def remove_temporary_files(self) -> None:
        """Those outside the usual folder may be part of a cache that is meant to stay."""
        tempfile = sys.modules.get("tempfile")
        for path in self._temporary:
            if tempfile and os.path.dirname(path) == tempfile.tempdir:
                import shutil  # tempfile has loaded it
                shutil.rmtree(path, ignore_errors=True)
                with contextlib.suppress(OSError):
                    os.unlink(path)

    def include_cpu_numbers(self) -> bool:
        return Cpus.were_listed or any(cpus() is not None for cpus in self._cpus)

    def have_changed(self) -> bool:
        return any(stamp_of(*key) != stamp for key, stamp in self._stamps.items())
