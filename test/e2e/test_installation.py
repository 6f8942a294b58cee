"""An installation works wherever it is moved to, with no variable set."""
import shutil
from pathlib import Path

import pytest

import mpis
from harness import HOST_LIST, HOSTS, PATIENCE, PREFIX, execute, succeeds


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    home = tmp_path_factory.mktemp("moved") / "Ann's tools (é)"
    return shutil.copytree(PREFIX, home, symlinks=True)


def bare(*command):
    """Runs a command that has only what ssh needs, and from which the original is hidden."""
    hide = 'mount -t tmpfs none "$0" && exec env -i HOME=/ PATH=/mnt/bin:/usr/bin:/bin "$@"'
    return succeeds(execute("unshare", "--mount", "sh", "-c", hide, PREFIX, *command))


def test_every_host_runs_the_moved_daemon(moved):
    output = bare(moved / "bin/convene", "run", "-H", HOST_LIST, "--ppn", 1,
                  "sh", "-c", "readlink /proc/$PPID/exe")
    assert output.splitlines() == [str(moved / "bin/convened")] * len(HOSTS)


@pytest.mark.parametrize("mpi", mpis.DEBIAN)
def test_the_mpi_example_runs_bound_through_a_link(moved, mpi):
    Path("mpiexec").symlink_to(moved / "bin/convene-mpiexec")
    program = mpi.build(PREFIX / "share/doc/convene/examples/mpi_pi.c")
    output = bare("./mpiexec", "-n", 1, "--bind-to", "core", program)
    assert output == "pi is 3.14159265, by 1 ranks\n"


def test_the_fabric_tools_find_their_libraries(moved):
    assert '"ok"' in bare(moved / "bin/convene", "fabric", "check", "-H", "node0,node1", "--json")


def test_cmake_finds_both_libraries(moved):
    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.13)
        project(user C)
        find_package(convene 99 QUIET)
        if(convene_FOUND)
          message(FATAL_ERROR "found a version that does not exist")
        endif()
        find_package(convene 0.1 REQUIRED)
        find_package(convene-fabric 0.1 REQUIRED)
        add_executable(hello "{moved}/share/doc/convene/examples/hello.c")
        target_link_libraries(hello convene::convene)
        add_executable(plain "{Path(__file__).parent}/programs/fabric/plain.c")
        target_link_libraries(plain convene::fabric)
        """)
    for step in (["-B", "build", f"-DCMAKE_PREFIX_PATH={moved}"], ["--build", "build"]):
        succeeds(execute("cmake", *step, timeout=5 * PATIENCE))
    assert len(bare(moved / "bin/convene", "run", "-n", 3, "build/hello").splitlines()) == 3
    assert "no thanks" in bare("build/plain")
