"""Lines from job scripts for MPICH and Intel MPI, under their mpiexec and under convene-mpiexec."""
import pytest

from differences import HYDRA_4, HYDRA_5, INTEL, compare

MPICH = [
    "APP 'two words' -n 2",
    "-n 3 -wdir /usr",
    "-l -n 2 -genv OMP_NUM_THREADS 4",
    "-genvall -genv A 1 -env B 2 -wdir /usr -n 1 APP one : -n 2 APP two",
    "-configfile programs",
    "-launcher fork -n 2 -usize 8",
    "-hosts node1,node2 -n 3",
    "-hosts node1,node2,node1,node2 -n 4",
    "-hosts node1:2,node2:1 -n 5",
    "-hosts node1,node2 -ppn 2",
    "-hosts node1,node2 -ppn 2 -np 5 -launcher ssh",
    "-hosts node1,node2 -iface eth0",
    "-f counts -n 5",
    "-f turns",
    "-f pbs -ppn 3 -n 6",
    "-machinefile turns -n 4 -genv A 1",
    "-hostfile counts -n 4 -prepend-rank",
    "-f plain -n 1 APP one : -n 3 APP two",
    "HYDRA_HOST_FILE=plain -n 4",
    "HYDRA_HOST_FILE=counts HYDRA_LAUNCHER=ssh -n 3",
    "HYDRA_BINDING=core -n 3",
    "A=1 B=2 -hosts node1 -genvlist A -genv C 3",
    "-hosts node1 -genvnone",
    "REAL -n 2 -bind-to user:1,0",
    "-n 4 -bind-to core",
    "-n 4 -bind-to core:2",
    "-n 4 -bind-to socket",
    "-n 5 -bind-to numa",
    "-n 3 -bind-to hwthread:3",
    "-n 4 -bind-to core -map-by socket",
    "-n 3 -bind-to user:0+2,1+4,3",
    "-n 2 -ppn 2 -map-by socket",
    "-hosts node1,node2 -ppn 2 -bind-to l3cache",
]
INTEL_MPI = [
    "-n 2",
    "-n 4 -genv A 1",
    "REAL -n 2 -ppn 2",
    "-n 4 -genv I_MPI_PIN_DOMAIN omp -genv OMP_NUM_THREADS 2",
    "I_MPI_PIN_DOMAIN=omp:compact OMP_NUM_THREADS=4 -n 2",
    "I_MPI_PIN_DOMAIN=socket -n 4",
    "I_MPI_PIN_DOMAIN=numa -n 4",
    "I_MPI_PIN_DOMAIN=core -n 4",
    "I_MPI_PIN_DOMAIN=auto -n 8",
    "I_MPI_PIN_DOMAIN=4 I_MPI_PIN_ORDER=compact -n 2",
    "I_MPI_PIN_DOMAIN=4 I_MPI_PIN_ORDER=scatter -n 4",
    "I_MPI_PIN_DOMAIN=[0xf0,0x3] -n 2",
    "I_MPI_PIN_PROCESSOR_LIST=0,2,8-9 -n 4",
    "I_MPI_PIN=off -n 2 -genv A 1",
    "-n 1 -wdir /usr -env A 1 APP one : -n 1 APP two",
    "-gwdir /usr -n 2",
    "REAL -hosts node1,node2 -n 4",
    "-hosts node1,node2 -perhost 2 -n 4",
    "-hostfile plain -ppn 1 -n 4",
    "-f plain -rr -n 4",
    "-machinefile turns -n 4 -genvall",
    "-n 1 -host node1 -env A 1 APP : -n 2 -host node2 APP",
    "I_MPI_HYDRA_HOST_FILE=plain I_MPI_PERHOST=2 -n 4",
]


@pytest.mark.parametrize("line", MPICH)
def test_mpich_4(line):
    compare(HYDRA_4, line)


@pytest.mark.peer("mpich5")
@pytest.mark.parametrize("line", MPICH[::4])
def test_mpich_5(line):
    compare(HYDRA_5, line)


@pytest.mark.peer("impi")
@pytest.mark.parametrize("line", INTEL_MPI)
def test_intel_mpi(line):
    compare(INTEL, line)
