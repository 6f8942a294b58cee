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


MISTAKES = {
    "convene::Fabric other{convene::Client()};": "deleted",
    "convene::Buffer kept = make();": "deleted",
    "std::vector<convene::Buffer> kept; kept.push_back(convene::Buffer(make()));": "deleted",
    'fabric.expose("w", make());': "deleted",
    "convene::HandlerOptions options; options.allocate = [](size_t) { return make(); };": "match",
    "fabric.call_async(0, 1).reply();": "deleted",
    'convene::Fabric().allocate("w", 1);': "qualifiers",
    'auto done = convene::Fabric().put(0, "w", 0, "x");': "qualifiers",
    "fabric.handle(1, [](convene::Call& call) { [call] {}(); });": "deleted",
    'fabric.put(0, "w", 0, "x");': "nodiscard",
    "client.fence_nb();": "nodiscard",
    'convene::Client().get(0, "key");': "qualifiers",
    'convene::Client().get_nb(0, "key").value();': "qualifiers",
    'convene::Client().attribute(0, "host");': "qualifiers",
    'convene::Client().lookup("name");': "qualifiers",
    "convene::Client().spawn({});": "qualifiers",
    "convene::Fabric other(convene::Client().native_handle());": "deleted"}


def with_statements(statements):
    """Each is on a line of its own, from line 3."""
    return "#include <convene/fabric.hpp>\nstd::vector<int> make();\n" + "".join(
        f"void f{number}([[maybe_unused]] convene::Client& client, "
        f"[[maybe_unused]] convene::Fabric& fabric) {{ {statement} }}\n"
        for number, statement in enumerate(statements))


def test_a_mistake_that_would_go_unnoticed_does_not_compile():
    errors = compiled(with_statements(MISTAKES), "c++17").stderr
    for line, (mistake, complaint) in enumerate(MISTAKES.items(), 3):
        assert re.search(rf"<stdin>:{line}:\d+: error: .*{complaint}", errors), (mistake, errors)
    several = with_statements(["convene::Buffer two[2]; convene::Pieces pieces(two);"])
    assert "a vector or a braced list" in compiled(several, "c++17").stderr


@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_documented_form_of_data_compiles(compiler):
    named = ("std::vector<int> ints; const std::string text; char array[4]; uint64_t word = 0; "
             "std::vector<convene::Buffer> list{ints, text, array, {&word, 8}};")
    forms = ["ints", "text", "array", '"literal"', "text.c_str()", "std::string_view(text)",
             "std::span(ints)", "{&word, 8}", "{{&word, 8}, text, make()}", "list", "make()",
             "std::as_const(list)", "std::move(text)", "convene::Buffer(std::span(ints))", "{}"]
    puts = "".join(f'fabric.put(0, "w", 0, {form}).wait();' for form in forms)
    succeeds(compiled(with_statements([named + puts]), "c++20", compiler))
