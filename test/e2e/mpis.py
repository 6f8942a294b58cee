"""The MPI libraries that convene is tested with.

    @pytest.mark.parametrize("mpi", mpis.ALL)
    def test_hello(mpi):
        run("-n", 2, mpi.build("mpi_hello.c"), env=mpi.env)
"""
from dataclasses import dataclass, field

import pytest

import harness


@dataclass(frozen=True)
class Mpi:
    name: str
    protocol: str  # "pmi1" or "pmix"
    compiler: str = "gcc"  # Debian's wrapper, or gcc for a peer from conda-forge
    variables: dict = field(default_factory=dict)

    @property
    def home(self):
        return harness.PEERS / self.name

    def build(self, source, *flags):
        if self.compiler != "gcc":
            return harness.build(source, *flags, compiler=self.compiler)
        # Intel's run-time package has no headers, but it shares MPICH's binary interface.
        headers = (harness.execute("pkg-config", "--cflags", "mpich").stdout.split()
                   if self.name == "impi" else [f"-I{self.home}/include"])
        return harness.build(source, *flags, *headers, f"-L{self.home}/lib", "-lmpi",
                             f"-Wl,-rpath,{self.home}/lib", "-Wl,--allow-shlib-undefined")

    @property
    def env(self):
        """What the library needs on the test cluster, under any launcher."""
        if self.name == "mpich4":
            return {"LD_PRELOAD": harness.build("no_ucx_disconnect.c", "-shared", "-fPIC")}
        return dict(self.variables)


MPICH4 = Mpi("mpich4", "pmi1", "mpicc.mpich")
MPICH5 = Mpi("mpich5", "pmi1")
MVAPICH = Mpi("mvapich", "pmi1")
INTEL = Mpi("impi", "pmi1", variables={"FI_PROVIDER_PATH": str(harness.PEERS / "impi/lib")})
OPENMPI4 = Mpi("openmpi4", "pmix", "mpicc.openmpi")
OPENMPI5 = Mpi("openmpi5", "pmix")


def params(*libraries):
    return [pytest.param(mpi, id=mpi.name,
                         marks=[pytest.mark.peer(mpi.name)] if mpi.compiler == "gcc" else [])
            for mpi in libraries]


ALL = params(MPICH4, MPICH5, MVAPICH, INTEL, OPENMPI4, OPENMPI5)
DEBIAN = params(MPICH4, OPENMPI4)
# MPICH 4.0 over UCX cannot spawn under its own launcher either.
SPAWNING = params(MPICH5, MVAPICH, INTEL, OPENMPI4, OPENMPI5)
