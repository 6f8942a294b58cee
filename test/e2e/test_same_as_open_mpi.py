"""Lines from job scripts for Open MPI, under its mpirun and under convene-mpiexec."""
import pytest

import mpis
from differences import OPEN_MPI_4, OPEN_MPI_5, compare

BOTH = [
    "-np 4 APP -np 2 'two words' -in in.lj",
    "--oversubscribe -np 2",
    "--allow-run-as-root -np 4",
    "--mca btl ^openib",
    "REAL -np 2 --bind-to core --mca pml ob1",
    "-np 4 --bind-to none -x OMP_NUM_THREADS=2 -x INHERITED",
    "-np 4 --map-by socket --bind-to core -x A=1",
    "-np 4 --map-by socket -x A=1",
    "-np 4 --bind-to socket -x A=1",
    "-np 4 --map-by socket:PE=2",
    "-np 2 --map-by slot:PE=3 --bind-to core",
    "--map-by ppr:2:socket:PE=2",
    "-np 4 --map-by ppr:1:numa --bind-to numa",
    "-np 4 --use-hwthread-cpus --map-by hwthread --bind-to hwthread",
    "-np 1 -wdir /usr -x A=1 APP one : -np 2 -x B=2 APP two",
    "--hostfile slots -np 4 --map-by node --bind-to core",
    "--hostfile plain -np 10 -x A=1",
    "--hostfile slots -N 2",
    "--hostfile turns --map-by seq --bind-to none",
    "--hostfile slots -np 4 --rank-by node --bind-to none",
    "--rankfile ranks -H node1:2,node2:2 -np 3",
]
ONLY_4 = [
    # As Horovod writes it.
    "--allow-run-as-root --tag-output -np 3 -H node1:2,node2:1 -bind-to none -map-by slot "
    "-mca pml ob1 -mca btl ^openib -x NCCL_DEBUG=INFO -x INHERITED",
    "-np 4 --map-by slot --bind-to socket",
    "-np 4 --map-by socket --rank-by core --bind-to core",
    "--map-by ppr:2:socket --rank-by socket --bind-to core",
    "-npersocket 2 -np 4",
    "-np 2 --cpu-set 2,5",
    "-np 2 -mca hwloc_base_binding_policy none -mca rmaps_base_mapping_policy slot",
    "OMPI_MCA_rmaps_base_mapping_policy=socket OMPI_MCA_hwloc_base_binding_policy=core -np 3",
    "-np 2 -mca mca_base_env_list 'A=1;INHERITED'",
    "-np 2 -H node1,node2 -mca oob_tcp_if_include eth0 -mca btl_tcp_if_include eth0",
    "--app programs",
    "-H node1,node2,node1,node2 -np 4",
    "-machinefile pbs -np 4 --oversubscribe",
    "--hostfile slots -np 4 --map-by node --rank-by slot --bind-to none",
    "--hostfile slots -np 4 --map-by socket:span --bind-to none",
    "-H node0:2,node1:2 -nolocal -np 2",
    "-H node1 -np 1 APP : -H node2 -np 1 APP",
    "-H node1:2,node2:2 -mca plm_rsh_no_tree_spawn 1 -mca plm_rsh_num_concurrent 64",
    # As Kubeflow's operator sets them.
    "OMPI_MCA_orte_default_hostfile=plain OMPI_MCA_orte_set_default_slots=2 "
    "OMPI_MCA_orte_keep_fqdn_hostnames=true -n 4",
]
ONLY_5 = [
    "--map-by slot:PE=2",
    "-np 4 --map-by package --rank-by slot --bind-to core",
    "-np 2 --map-by pe-list=2,5:ordered",
    "-np 4 --map-by core:hwtcpus --bind-to hwthread",
    "-np 10 --map-by :oversubscribe",
    "-np 2 --output tag,timestamp --prtemca plm_ssh_agent ssh",
    "PRTE_MCA_prte_default_hostfile=slots -n 4",
    "--map-by rankfile:file=ranks -H node1:2,node2:2 -np 3",
]


@pytest.mark.parametrize("line", BOTH + ONLY_4)
def test_open_mpi_4(line):
    compare(OPEN_MPI_4, line)


@pytest.mark.peer("openmpi5")
@pytest.mark.parametrize("line", BOTH + ONLY_5)
def test_open_mpi_5(line):
    compare(OPEN_MPI_5, line)


@pytest.mark.parametrize("wrapper", ["", "nice env"])
def test_the_programs_library_tells_whose_line_it_is(wrapper):
    program = mpis.OPENMPI4.build("rank_report.c", "-Wl,--no-as-needed")
    compare(OPEN_MPI_4, f"-hostfile plain -np 10 {wrapper}", program)
