"""The public headers, as a user's compiler sees them."""
import re
import shutil

import pytest

from harness import PREFIX, PROGRAMS, convene, execute, succeeds

# Clang is among CI's packages, and not among those that the tests need.
COMPILERS = ["gcc", *(["clang"] if shutil.which("clang") else [])]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wundef", "-Werror"]


def compiled(code, standard, compiler="gcc"):
    return execute(compiler, f"-std={standard}", *STRICT, f"-I{PREFIX}/include", "-fsyntax-only",
                   "-x", "c++" if "++" in standard else "c", "-", input=code)


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("library", ["convene", "fabric"])
@pytest.mark.parametrize("suffix, standard", [
    ("h", "c99"), ("h", "c++11"), ("hpp", "c++17"), ("hpp", "c++20")])
def test_each_header_compiles_alone_without_a_warning(library, suffix, standard, compiler):
    succeeds(compiled(f"#include <convene/{library}.{suffix}>\n", standard, compiler))


def test_numbers_and_layouts_stay():
    succeeds(compiled((PROGRAMS / "abi.c").read_text(), "c11"))


def test_the_header_has_the_version_of_the_programs():
    header = (PREFIX / "include/convene/convene.h").read_text()
    version = ".".join(re.findall(r"#define CONVENE_VERSION_[A-Z]+ (\d+)", header))
    assert succeeds(convene("--version")).split() == ["convene", version]


@pytest.mark.parametrize("mistake, complaint", [
    ("convene::Fabric fabric{convene::Client()};", "deleted"),
    ("convene::Buffer two[2]; convene::Pieces pieces(two);", "a vector or a braced list")])
def test_a_mistake_that_would_go_unnoticed_does_not_compile(mistake, complaint):
    result = compiled(f"#include <convene/fabric.hpp>\nint main() {{ {mistake} }}\n", "c++17")
    assert result.returncode != 0 and complaint in result.stderr, result.stderr
