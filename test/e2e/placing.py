"""What the tests of placement share: where ranks run, and made-up hardware."""
import json
from pathlib import Path

from harness import PREFIX, run, succeeds

MPIEXEC = str(PREFIX / "bin/convene-mpiexec")
# Under any launcher, prints "RANK HOST".
WHERE = ["sh", "-c", "echo ${PMI_RANK:-$OMPI_COMM_WORLD_RANK} $(hostname)"]
# Core N has CPUs 2N and 2N+1.
TWO_SOCKETS = {"HWLOC_SYNTHETIC": "package:2 numa:2 l3:1 core:2 pu:2"}
NVIDIA, AMD, INTEL = "10de", "1002", "8086"


def by_rank(output):
    """What follows the rank on each line, in the order of the ranks."""
    lines = dict(line.partition(" ")[::2] for line in output.splitlines())
    assert len(lines) == len(output.splitlines()), output
    return [lines[str(rank)] for rank in range(len(lines))]


def planned(field, *options, **more):
    plan = json.loads(succeeds(run("--dry-run", "--json", *options, "true", **more)))["ranks"]
    assert [rank["rank"] for rank in plan] == list(range(len(plan)))
    return [rank[field] for rank in plan]


def refusal(result):
    assert result.returncode == 125 and not result.stdout, result
    assert result.stderr.startswith("convene: "), result.stderr
    return result.stderr


def gpu_server(gpu_packages, vendor=NVIDIA, name="server.xml"):
    """Saves a host whose two packages have CPUs 0-3 and 4-7, with a GPU on each of `gpu_packages`.
    Gives the environment that makes hwloc see it."""
    def part(kind, index, cpus, nodes, inside=""):
        return (f'<object type="{kind}" os_index="{index}" cpuset="{cpus:#x}" nodeset="{nodes:#x}" '
                f'complete_cpuset="{cpus:#x}" complete_nodeset="{nodes:#x}">{inside}</object>\n')

    def gpu(bus):
        return (f'<object type="Bridge" bridge_type="0-1" depth="0" '
                f'bridge_pci="0000:[{bus:02x}-{bus:02x}]">'
                f'<object type="PCIDev" pci_busid="0000:{bus:02x}:00.0" '
                f'pci_type="0302 [{vendor}:0001] [0000:0000] 00"/></object>\n')

    def package(index):
        cpus, node = 0xf << 4 * index, 1 << index
        cores = [part("Core", cpu, 1 << cpu, node, part("PU", cpu, 1 << cpu, node))
                 for cpu in range(4 * index, 4 * index + 4)]
        gpus = [gpu(1 + number) for number, home in enumerate(gpu_packages) if home == index]
        return part("Package", index, cpus, node,
                    "".join([part("NUMANode", index, cpus, node), *cores, *gpus]))

    path = Path(name).resolve()
    path.write_text('<?xml version="1.0" encoding="UTF-8"?>\n'
                    '<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n<topology version="2.0">\n'
                    f'{part("Machine", 0, 0xff, 3, package(0) + package(1))}</topology>\n')
    return {"HWLOC_XMLFILE": str(path)}


def script(name, text):
    path = Path(name).resolve()
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)
