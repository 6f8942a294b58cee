"""The warm process of --preimport, which imports some modules and then forks ranks.

The daemon starts the user's own command, with a `sitecustomize` module that calls serve(). That
call returns only in the forked ranks. The interpreter then finishes starting, and reads and runs
the user's program itself, so nothing here has to imitate how Python does that.

daemon/exec/python/warm_process.h describes what the two sides say. This runs on Python 3.8 and
later, with the standard library alone.
"""
from __future__ import annotations

import contextlib
import gc
import os
import signal
import sys

from . import hazards, imports, program, rank
from .inputs import Inputs
from .random_state import RandomState
from .request import CONTROL, Request, Unfit, end, give_up, receive
from .variables import Stop, Variables


class WarmProcess:
    def __init__(self, setup: Request, folder: str, inputs: Inputs) -> None:
        self.setup = setup
        self.inputs = inputs
        self.last_job: list[int] = []
        self.daemon = os.getppid()
        self.variables = Variables(setup)
        self.random_state = RandomState()
        self.descriptors = hazards.Descriptors()
        self.sources = imports.Sources()
        cpus = os.sched_getaffinity(0)
        with self.variables.watch(), self.random_state.watch(), imports.as_in_the_program():
            with hazards.adopting_orphans(), inputs.watch():
                imports.load(setup.texts("module"))
            self.torch_threads = rank.torch_threads()
        self.needs_same_cpus = os.sched_getaffinity(0) != cpus or self.variables.pin_threads()
        self.random_state.check()
        hazards.check()
        inputs.check()
        self.descriptors.check()
        self.sources.note(folder)
        gc.freeze()  # or each rank's collector would write to, and so copy, all of these pages

    def check_likeness(self, request: Request) -> None:
        """Raises Unfit if the import might have gone otherwise in this rank."""
        self.variables.check(request)
        own, wanted = self.setup.numbers("cpu"), request.numbers("cpu")
        if len(own) != len(wanted):
            raise Unfit("the ranks are bound to different numbers of CPUs")
        if own != wanted and self.needs_same_cpus:
            raise Unfit("threads are pinned to the CPUs that the process had during the import")
        if own != wanted and self.inputs.include_cpu_numbers():
            raise Unfit("the import asks which CPUs it has, and the ranks have different ones")

    def is_stale(self, request: Request) -> bool:
        """Whether a new warm process would do better. Raises Unfit if neither would do."""
        self.variables.check_program(program.preparations(self.setup.texts("module")))
        is_new_job = request.numbers("job") not in (self.last_job, self.setup.numbers("job"))
        has_moved = request.texts("directory") != self.setup.texts("directory")
        if has_moved or is_new_job and (self.sources.have_changed() or self.inputs.have_changed()):
            return True
        try:
            self.check_likeness(request)
        except Unfit:
            if is_new_job and request.texts("restart"):  # its ranks have moved, or are fewer
                return True
            raise
        self.last_job = request.numbers("job")
        return False

    def fork_ranks(self) -> Request | None:
        """Returns in each new rank, with its request, and here once the daemon has hung up."""
        rank.discard_output()
        os.write(CONTROL, b"ready\n")
        while request := receive():
            try:
                if self.is_stale(request):
                    request.reply("stale")
                elif rank.fork_for_daemon():
                    return request
            except (Unfit, OSError) as reason:
                request.reply(f"unfit {reason}")
            request.close()
        return None

    def serve(self) -> None:
        """Returns only in a new rank. If an error got out, Python would run the program here."""
        try:
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            request = self.fork_ranks() or end()
        except BaseException:
            end()
        self.become_rank(request)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def become_rank(self, request: Request) -> None:
        try:
            rank.take_place(request, self.setup, self.daemon)
            self.variables.apply(request)
            with contextlib.suppress(Exception):
                imports.flush_streams()  # drops what fork hooks have printed
            self.descriptors.apply(request)
            self.random_state.apply()
            rank.restore_torch_threads(self.torch_threads)
            rank.report_and_await_daemon(request)
        except BaseException as error:
            try:
                request.reply(f"unfit a forked rank could not be set up: {error!r}")
            finally:
                os._exit(1)
        rank.repeat_output(request)
        request.close()


def serve(folder: str) -> None:
    """`folder` holds the daemon's orders and its sitecustomize, and is first in PYTHONPATH."""
    inputs = Inputs()
    try:
        os.set_inheritable(CONTROL, False)
        with open(os.path.join(folder, "setup"), "rb") as file:
            setup = Request(file.read())
        sys.path.remove(folder)
        sys.path_importer_cache.pop(folder, None)
        warm = WarmProcess(setup, folder, inputs)
    except BaseException as error:
        reason = "the import failed"
        try:
            reason = Stop.reason or (
                str(error) if isinstance(error, Unfit) else f"{reason} with {error!r}")
            inputs.remove_temporary_files()
        finally:
            give_up(reason)
    warm.serve()
