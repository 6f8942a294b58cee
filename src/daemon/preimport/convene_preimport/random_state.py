"""Gives each rank random numbers of its own, except from generators that the import has seeded."""
from __future__ import annotations

import contextlib
import gc
import os
import random
import sys
from typing import Any, Iterator


def torch_generator() -> Any:
    return getattr(sys.modules.get("torch._C"), "default_generator", None)


class RandomState:
    def __init__(self) -> None:
        self._shared: Any = getattr(random, "_inst")  # behind random.random() and the like
        self._unseeded = {id(self._shared): self._shared}
        self._shared_state: object = None
        self._entropy: set[int] = set()  # what NumPy has taken from the system
        self._numpy_generators: list[Any] = []
        self._torch_seed: int | None = None

    def find_spec(self, *_: object) -> None:
        """Called for every import, so it sees the seed that torch takes while that still loads."""
        if self._torch_seed is None and torch_generator() is not None:
            self._torch_seed = torch_generator().initial_seed()

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        module: Any = random
        seed, shared_seed, urandom = random.Random.seed, random.seed, module._urandom

        def noting_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            self._unseeded.pop(id(generator), None)
            if a is None:
                self._unseeded[id(generator)] = generator
            seed(generator, a, version)

        def noting_urandom(size: int) -> bytes:
            data: bytes = urandom(size)
            self._entropy.add(int.from_bytes(data, "big"))
            return data

        module.Random.seed, module._urandom = noting_seed, noting_urandom
        module.seed = self._shared.seed
        finder: Any = self
        sys.meta_path.insert(0, finder)
        yield
        sys.meta_path.remove(finder)
        module.Random.seed, module.seed, module._urandom = seed, shared_seed, urandom
        self._shared_state = self._shared.getstate()
        self._find_numpy_generators()

    def _find_numpy_generators(self) -> None:
        kind = getattr(sys.modules.get("numpy.random"), "BitGenerator", None)
        for each in gc.get_objects() if kind else ():
            if kind in type(each).__mro__:
                entropy = getattr(each._seed_seq, "entropy", None)
                if isinstance(entropy, int) and entropy in self._entropy:
                    self._numpy_generators.append(each)

    def apply(self) -> None:
        self._shared.setstate(self._shared_state)  # a fork reseeds it, even if it had a seed
        for generator in self._unseeded.values():
            generator.seed()
        for generator in self._numpy_generators:
            generator.state = type(generator)().state
        if self._torch_seed is not None and torch_generator().initial_seed() == self._torch_seed:
            torch_generator().seed()
        if "multiprocessing" in sys.modules:
            sys.modules["multiprocessing"].current_process().authkey = os.urandom(32)
