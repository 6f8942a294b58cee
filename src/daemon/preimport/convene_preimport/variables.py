"""Which variables the import has read, and so must be the same in each rank."""
from __future__ import annotations

import contextlib
import ctypes
import os
import re
from typing import Any, Callable, Iterator

from .request import CONTROL, Request, Unfit

# Besides each rank's own, these name the job or the attempt, or lead to the job's servers.
OF_ONE_ATTEMPT = ("CONVENE_JOB", "CONVENE_ATTEMPT", "CONVENE_ARRAY_INDEX", "CONVENE_SOCKET", "PMI_",
                  "PMIX_SERVER_", "PMIX_NAMESPACE", "MASTER_", "TORCHELASTIC_RESTART_COUNT")
# OpenMP and MKL search the whole environment for theirs, so no call of getenv shows it.
READ_UNSEEN = ("OMP_", "KMP_", "GOMP_", "MKL_")
PINNING = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
ASSIGNMENT = r"""(?m)^[^#\n]*?(?:environ\[\s*["'](\w+)["']\s*\]\s*=(?!=)|""" \
             r"""(?:environ\.setdefault|putenv)\(\s*["'](\w+)["'])"""


def assign(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


class Variables:
    def __init__(self, setup: Request) -> None:
        self._original = setup.variables()
        self._forbidden = {*setup.texts("own"), *setup.texts("pid_variable"),
                           *(name for name in self._original if name.startswith(OF_ONE_ATTEMPT))}
        self._read: set[str] = set()
        self._library = ctypes.PyDLL(None)
        if not hasattr(self._library, "convene_forbid_names"):
            raise Unfit("this Python does not load libraries from LD_PRELOAD")
        for name in "LD_PRELOAD", "PYTHONPATH":
            assign(name, self._original.get(name))

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """getenv.c keeps the list. os.environ is a copy, so each use of it is passed on."""
        def passing_on(method: Callable[..., Any]) -> Callable[..., Any]:
            def wrapper(environ: object, name: Any, *value: object) -> Any:
                if isinstance(name, (str, bytes)):
                    self._library.getenv(os.fsencode(name))
                return method(environ, name, *value)
            return wrapper

        kind = type(os.environ)
        methods = {name: getattr(kind, name)
                   for name in ("__getitem__", "__setitem__", "__delitem__")}
        forbidden = os.fsencode("=".join(["", *self._forbidden, ""]))
        self._library.convene_forbid_names(forbidden, CONTROL)
        for name, method in methods.items():
            setattr(kind, name, passing_on(method))
        try:
            yield
        finally:
            for name, method in methods.items():
                setattr(kind, name, method)
            self._library.convene_stop_recording.restype = ctypes.c_char_p
            names = self._library.convene_stop_recording()
        if names is None:
            raise Unfit("the import reads too many variables to keep track of")
        self._read = set(os.fsdecode(names).split("="))
        for name in sorted(self._read & self._forbidden):
            raise Unfit(f"Python's start reads {name}, which differs between ranks or attempts")

    def pin_threads(self) -> bool:
        return any(os.environ.get(name, "false").lower() not in ("false", "none", "disabled")
                   for name in PINNING)

    def _was_read(self, name: str) -> bool:
        return name in self._read or name.startswith(READ_UNSEEN)

    def _changes(self, request: Request) -> dict[str, str | None]:
        wanted = request.variables()
        return {name: wanted.get(name) for name in sorted({*wanted, *self._original})
                if wanted.get(name) != self._original.get(name)}

    def check(self, request: Request) -> None:
        for name in filter(self._was_read, self._changes(request)):
            raise Unfit(f"the import depends on {name}, which is not the same for all ranks")

    def check_program(self, text: str) -> None:
        """Scripts often set a variable in their first lines, for the imports that follow."""
        for match in re.finditer(ASSIGNMENT, text):
            name = match[1] or match[2]
            if self._was_read(name):
                raise Unfit(f"the program sets {name}, which the import has read by then; "
                            "set it with -x instead")

    def apply(self, request: Request) -> None:
        for name, value in self._changes(request).items():
            assign(name, value)
        for name in request.texts("pid_variable"):
            assign(name, str(os.getpid()))
