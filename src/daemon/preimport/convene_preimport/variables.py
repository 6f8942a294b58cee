"""Which variables the import has read, and so must be the same in each rank."""
from __future__ import annotations

import collections.abc
import contextlib
import ctypes
import os
import weakref
from typing import Any, Callable, Iterable, Iterator, NoReturn

from .request import CONTROL, Request, Unfit, give_up

# Besides each rank's own, these name the job or the attempt, or lead to the job's servers.
OF_ONE_ATTEMPT = ("CONVENE_JOB", "CONVENE_ATTEMPT", "CONVENE_ARRAY_INDEX", "CONVENE_SOCKET", "PMI_",
                  "PMIX_SERVER_", "PMIX_NAMESPACE", "MASTER_", "TORCHELASTIC_RESTART_COUNT")
# These may change too, when ranks move or a job shrinks. To miss one here only costs an import.
OF_ONE_LAYOUT = ("CONVENE_", "TORCHELASTIC_", "GROUP_", "ROLE_", "WORLD_SIZE", "LOCAL_WORLD_SIZE",
                 "JAX_COORDINATOR_ADDRESS", "GLOO_SOCKET_IFNAME", "PMIX_", "OMPI_", "MPIR_CVAR_PMI",
                 "MPI_LOCAL", "MV2_COMM_", "HWLOC_PLUGINS_PATH", "SLURM_")
# OpenMP and MKL search the whole environment for theirs, so no call of getenv shows it.
READ_UNSEEN = ("OMP_", "KMP_", "GOMP_", "MKL_")
PINNING = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")


class Stop(BaseException):
    """Unwinds an import that must not go on, so that it releases its lock files on the way."""
    reason = ""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        Stop.reason = Stop.reason or reason

    def __del__(self) -> None:
        give_up(Stop.reason)  # the import has caught it, and would go on as if it were a rank


def assign(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def stand_in_for(name: str) -> object:
    """Takes the place of a variable's value, and stops the import if anything is done with it."""
    def stop(*_: object) -> NoReturn:
        raise Stop(f"the import reads {name}, which may differ between ranks")

    uses = ("getattribute str repr format bool int float index len iter getitem contains hash "
            "eq ne lt le gt ge add radd mod rmod fspath").split()
    return type("StandIn", (), {f"__{use}__": stop for use in uses})()


class Variables:
    def __init__(self, setup: Request) -> None:
        self._original = setup.variables()
        self._forbidden = {*setup.texts("own"), *setup.texts("pid_variable"),
                           *(name for name in self._original if name.startswith(OF_ONE_ATTEMPT))}
        self._read: set[str] = set()
        self._is_watching = False
        self._stand_ins: list[weakref.ref[object]] = []
        self._library = ctypes.PyDLL(None)
        if not hasattr(self._library, "convene_forbid_names"):
            raise Unfit("this Python does not load libraries from LD_PRELOAD")
        for name in "LD_PRELOAD", "PYTHONPATH":
            assign(name, self._original.get(name))

    def _items(self, environ: Any) -> Any:
        """tqdm, which torch imports, goes through all the variables, but uses only its own."""
        def pairs(_: object) -> Iterator[tuple[object, object]]:
            for key in environ:
                name = os.fsdecode(key)
                if name in self._forbidden or name.startswith(OF_ONE_LAYOUT):
                    stand_in = stand_in_for(name)
                    self._stand_ins.append(weakref.ref(stand_in))
                    yield key, stand_in
                else:
                    yield key, environ[key]

        return type("ItemsView", (collections.abc.ItemsView,), {"__iter__": pairs})(environ)

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """getenv.c keeps the list. os.environ is a copy, so each use of it is passed on."""
        def passing_on(method: Callable[..., Any]) -> Callable[..., Any]:
            def wrapper(environ: object, name: Any, *value: object) -> Any:
                if isinstance(name, (str, bytes)):
                    if (text := os.fsdecode(name)) in self._forbidden and self._is_watching:
                        raise Stop(f"the import reads {text}, which differs between ranks or "
                                   "attempts")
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
        setattr(kind, "items", lambda environ: self._items(environ))
        self._is_watching = True
        try:
            yield
        finally:
            self._is_watching = False
            delattr(kind, "items")
            for name, method in methods.items():
                setattr(kind, name, method)
            self._library.convene_stop_recording.restype = ctypes.c_char_p
            names = self._library.convene_stop_recording()
        if Stop.reason:
            raise Unfit(Stop.reason)
        if names is None:
            raise Unfit("the import reads too many variables to keep track of")
        if any(stand_in() is not None for stand_in in self._stand_ins):
            raise Unfit("the import keeps a copy of the variables, which differ between ranks")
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

    def check_program(self, names_set: Iterable[str]) -> None:
        """Scripts often set a variable in their first lines, for the imports that follow."""
        for name in filter(self._was_read, names_set):
            raise Unfit(f"the program sets {name}, which the import has read by then; "
                        "set it with -x instead")

    def apply(self, request: Request) -> None:
        for name, value in self._changes(request).items():
            assign(name, value)
        for name in request.texts("pid_variable"):
            assign(name, str(os.getpid()))
