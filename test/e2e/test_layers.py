"""Includes point one way. See docs/internals/architecture.md."""
import re

from harness import TOP

# What each folder may include. The longest match holds.
MAY_INCLUDE = {
    "common/": ["common/"],
    "common/base/": ["common/base/"],
    "common/wire/": ["common/base/", "common/wire/"],
    "common/placer/": ["common/base/", "common/wire/", "common/placer/"],
    "common/hang/": ["common/base/", "common/wire/", "common/hang/"],
    "client/": ["client/", "common/"],
    "client/display/": ["client/display/", "common/"],
    "client/traffic/": ["client/traffic/", "client/display/", "common/"],
    "client/lib/": ["client/lib/", "common/"],
    "client/fabric/": ["client/fabric/", "common/"],
    "daemon/": ["daemon/", "common/"],
    "daemon/core/": ["daemon/core/", "common/base/", "common/wire/", "common/placer/"],
    "daemon/inspect/": ["daemon/", "common/", "watch/record.h", "watch/functions.h"],
    "watch/": ["watch/"],
}
# Each folder of the CLI may include those before it, and only the commands may use the traffic's.
CLI = ["options", "tree", "plan", "streams", "jobs", "state", "launch", "doctor", "mpiexec",
       "torchrun", "kubernetes"]
for count, name in enumerate(CLI, 1):
    MAY_INCLUDE[f"client/cli/{name}/"] = [
        "common/", "client/display/", *(f"client/cli/{each}/" for each in CLI[:count])]


def includes(folder, opener):
    found = [(str(path.relative_to(TOP / "src")), name)
             for path in (TOP / "src" / folder).rglob("*") if path.suffix in (".h", ".c", ".cpp")
             for name in re.findall(rf'^#\s*include {opener}([^">]+)', path.read_text(), re.M)]
    assert found
    return found


def test_each_layer_includes_only_those_below_it():
    def allowed(source, header):
        layer = max((layer for layer in MAY_INCLUDE if source.startswith(layer)), key=len)
        return ".." not in header and header.startswith(("config.h", *MAY_INCLUDE[layer]))

    assert [pair for pair in includes("", '"') if not allowed(*pair)] == []


def test_the_core_has_no_sockets_clocks_threads_or_processes():
    outside = re.compile(r"(?!fmt/).*\.h|chrono|ctime|thread|mutex|cstdio|filesystem")
    assert [pair for pair in includes("daemon/core", "<") if outside.fullmatch(pair[1])] == []


def test_each_folder_of_the_cli_has_a_place_in_the_order():
    folders = {path.name for path in (TOP / "src/client/cli").iterdir() if path.is_dir()}
    assert folders == {*CLI, "commands"}
