"""Gives each rank random numbers of its own, except from generators that the import has seeded."""
from __future__ import annotations

import contextlib
import gc
import os
import random
import sys
from typing import Any, Iterator

from .request import Unfit


def drawn_from(library: str) -> Unfit:
    """Each rank would have drawn other numbers, or those of a seed that the script sets first."""
    return Unfit(f"the import uses a generator of {library} that it has not seeded")


def torch_generator() -> Any:
    return getattr(sys.modules.get("torch._C"), "default_generator", None)


def next_numbers(generator: Any) -> Any:
    """Leaves this bit generator of NumPy as it is."""
    copy = type(generator)(0)
    copy.state = generator.state
    return copy.random_raw(4).tolist()


class NumpyState:
    """The generators whose seed is among `entropy`, which is what the system has given."""

    def __init__(self, numpy: Any, entropy: set[int]) -> None:
        self._numpy, self._entropy = numpy, entropy
        kinds = {numpy.BitGenerator, numpy.SeedSequence}
        found = [each for each in gc.get_objects() if not kinds.isdisjoint(type(each).__mro__)]
        self._sequences = [each for each in found if self._is_unseeded(each)]
        self._generators = []
        for each in found:
            if isinstance(each, numpy.BitGenerator) and (seed := self._system_seed_of(each)):
                if next_numbers(each) != next_numbers(type(each)(seed)):
                    raise drawn_from("NumPy")
                self._generators.append(each)

    def _is_unseeded(self, sequence: Any) -> bool:
        entropy = getattr(sequence, "entropy", None)
        return isinstance(entropy, int) and entropy in self._entropy

    def _system_seed_of(self, generator: Any) -> Any:
        if self._is_unseeded(generator._seed_seq):
            return generator._seed_seq
        if generator._seed_seq is not None or not isinstance(generator, self._numpy.MT19937):
            return None
        # numpy.random.seed() keeps no record of its seed, so look for the state that each gives.
        key = generator.state["state"]["key"]
        for seed in map(self._numpy.SeedSequence, self._entropy):
            trial = self._numpy.MT19937(seed)
            for _ in range(100):
                if (trial.state["state"]["key"] == key).all():
                    return seed
                trial.random_raw(len(key))
        return None

    def apply(self) -> None:
        """A sequence is renewed in place, since spawn() takes its seeds from there."""
        renewed = {old: self._numpy.SeedSequence().entropy for old in self._entropy}
        for sequence in self._sequences:
            sequence.__init__(**{**sequence.state, "entropy": renewed[sequence.entropy]})
        for generator in self._generators:
            generator.state = type(generator)(generator._seed_seq).state


class RandomState:
    def __init__(self) -> None:
        self._shared: Any = getattr(random, "_inst")  # behind random.random() and the like
        self._unseeded = {id(self._shared): self._shared}
        self._unseeded_states: set[object] = set()  # what getstate() has given for those
        self._get_shared_state = self._shared.getstate  # the plain one, even during watch()
        self._shared_state = self._get_shared_state()
        self._has_drawn = False
        self._entropy: set[int] = set()  # what NumPy has taken from the system
        self._numpy: NumpyState | None = None
        self._torch_seed: int | None = None

    def find_spec(self, *_: object) -> None:
        """Called for every import, so it sees the seed that torch takes while that still loads."""
        if self._torch_seed is None and torch_generator() is not None:
            self._torch_seed = torch_generator().initial_seed()

    def _note_draws(self) -> None:
        if id(self._shared) in self._unseeded and self._get_shared_state() != self._shared_state:
            self._has_drawn = True

    def _noting_methods(self) -> dict[str, Any]:
        kind = random.Random
        plain_seed, plain_getstate, plain_setstate = kind.seed, kind.getstate, kind.setstate

        @contextlib.contextmanager
        def new_state(generator: random.Random, is_unseeded: bool) -> Iterator[None]:
            self._note_draws()
            yield
            self._unseeded.pop(id(generator), None)
            if is_unseeded:
                self._unseeded[id(generator)] = generator
            self._shared_state = self._get_shared_state()

        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            with new_state(generator, a is None):
                plain_seed(generator, a, version)

        def getstate(generator: random.Random) -> Any:
            state = plain_getstate(generator)
            if id(generator) in self._unseeded:
                self._unseeded_states.add(state[1])
            return state

        def setstate(generator: random.Random, state: Any) -> None:
            with new_state(generator, tuple(state[1]) in self._unseeded_states):
                plain_setstate(generator, state)

        return {"seed": seed, "getstate": getstate, "setstate": setstate}

    def _set_methods(self, methods: dict[str, Any]) -> None:
        for name, method in methods.items():
            setattr(random.Random, name, method)
            setattr(random, name, getattr(self._shared, name))

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        module: Any = random
        urandom = module._urandom

        def noting_urandom(size: int) -> bytes:
            data: bytes = urandom(size)
            self._entropy.add(int.from_bytes(data, "big"))
            return data

        noting = self._noting_methods()
        plain = {name: getattr(random.Random, name) for name in noting}
        self._set_methods(noting)
        module._urandom = noting_urandom
        finder: Any = self
        sys.meta_path.insert(0, finder)
        yield
        sys.meta_path.remove(finder)
        self._set_methods(plain)
        module._urandom = urandom
        self._note_draws()
        self._shared_state = self._get_shared_state()

    def _torch_is_unseeded(self) -> bool:
        return self._torch_seed is not None and torch_generator().initial_seed() == self._torch_seed

    def check(self) -> None:
        if self._has_drawn:
            raise drawn_from("the module random")
        if hasattr(sys.modules.get("numpy.random"), "BitGenerator"):
            self._numpy = NumpyState(sys.modules["numpy.random"], self._entropy)
        if self._torch_is_unseeded():
            fresh = type(torch_generator())().manual_seed(self._torch_seed)
            if fresh.get_state().tolist() != torch_generator().get_state().tolist():
                raise drawn_from("PyTorch")

    def apply(self) -> None:
        self._shared.setstate(self._shared_state)  # a fork reseeds it, even if it had a seed
        for generator in list(self._unseeded.values()):
            generator.seed()
        if self._numpy:
            self._numpy.apply()
        if self._torch_is_unseeded():
            torch_generator().seed()
        if "multiprocessing" in sys.modules:
            sys.modules["multiprocessing"].current_process().authkey = os.urandom(32)
