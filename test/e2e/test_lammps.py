"""Debian's LAMMPS computes the same under convene as under its own mpirun."""
import re
from pathlib import Path

import pytest

from harness import CONVENE, PATIENCE, TOP, execute, in_cluster, run
from placing import MPIEXEC, script

MPIRUN = ["mpirun.openmpi", "--allow-run-as-root"]
LAMMPS = ["lmp", "-in", "melt", "-log", "none", "-nocite"]
TWO_HOSTS = ["-H", "node0:2,node1:2"]


@pytest.fixture(autouse=True)
def melt(leaves_nothing_behind, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")  # the hosts share their CPUs
    Path("melt").write_text("""
        units lj
        lattice fcc 0.8442
        region box block 0 5 0 5 0 5
        create_box 1 box
        create_atoms 1 box
        mass 1 1.0
        velocity all create 3.0 87287 loop geom
        pair_style lj/cut 2.5
        pair_coeff 1 1 1.0 1.0 2.5
        fix 1 all nve
        thermo_style custom step pe ke etotal
        thermo_modify format float %.12f
        thermo 5
        run 10
        """)


def output_of(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def energies(output):
    assert output.count("on 4 procs") == 1, output
    rows = re.findall(r"^ *\d+((?: +-?\d\.\d{12}){3}) *$", output, re.MULTILINE)
    assert len(set(rows)) == 3, output
    return rows


def test_the_energies_are_mpiruns():
    expected = energies(output_of(execute(*MPIRUN, *TWO_HOSTS, "--bind-to", "none", *LAMMPS)))
    assert energies(output_of(run(*TWO_HOSTS, *LAMMPS))) == expected

    wrapper = script("pick-gpu", """
        GPU=$(echo "$CUDA_VISIBLE_DEVICES" | cut -d, -f$((${OMPI_COMM_WORLD_LOCAL_RANK:?} + 1)))
        echo "$(hostname):$GPU" >>gpus
        CUDA_VISIBLE_DEVICES=$GPU exec "$@" """)
    job = script("job", f"{CONVENE} run {wrapper} {' '.join(LAMMPS)} >batch 2>&1; echo $? >ended")
    submit = f"mkfifo ended && sbatch -Q -N2 --ntasks-per-node=2 --gres=gpu:2 {job} && cat ended"
    status = output_of(in_cluster(2, TOP / "contrib/with-slurm", "sh", "-c", submit,
                                  env={"TESTNET_GPUS": "1"}, timeout=2 * PATIENCE))
    assert energies(Path("batch").read_text()) == expected and status == "0\n"
    assert sorted(Path("gpus").read_text().split()) == ["node0:0", "node0:1", "node1:0", "node1:1"]


def test_a_rank_has_one_thread_as_under_mpirun():
    """One rank leaves CPUs to spare, on any host that has two."""
    assert "using 1 OpenMP thread(s)" in output_of(execute(MPIEXEC, "-np", 1, *LAMMPS))
