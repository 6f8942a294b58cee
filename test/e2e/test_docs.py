"""The links and examples of the README and the docs. See docs/internals/testing.md."""
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import PREFIX, SANITIZE, TOP, build, in_cluster, pkg_config, run, succeeds

PAGES = [*TOP.glob("README.md"), *sorted(TOP.glob("docs/**/*.md"))]
STAND_INS = ["app", "server", "worker"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link that stays within the repository."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def test_every_link_leads_somewhere():
    assert [(page.name, str(target), anchor)
            for page in [*PAGES, TOP / "CHANGELOG.md"] for target, anchor in links(page)
            if not target.exists() or anchor and anchor not in anchors(target)] == []


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert pages and set(pages) - {target for target, _ in links(readme)} == set()


def runnable(*languages):
    blocks = [pytest.param(found[1], id=f"{page.relative_to(TOP)}-{number}")
              for page in PAGES for number, found in enumerate(re.finditer(
                  rf"^```(?:{'|'.join(languages)}) runnable\n(.*?)^```", page.read_text(),
                  re.MULTILINE | re.DOTALL), 1)]
    assert blocks, f"no {languages} example is marked as runnable"
    return blocks


def run_script(script):
    for name in STAND_INS:
        Path(name).write_text("#!/bin/sh\necho rank $CONVENE_RANK of $CONVENE_SIZE\n")
        Path(name).chmod(0o755)
    shutil.copytree(PREFIX / "share/doc/convene/examples", ".", dirs_exist_ok=True)
    result = in_cluster(5, "bash", "-ec", f"exec 2>&1\n{script}", env={
        "PATH": f"{PREFIX}/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(PREFIX / "lib/pkgconfig")})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("script", runnable("sh"))
def test_commands_succeed(script):
    run_script(script)


@pytest.mark.parametrize("session", runnable("console"))
def test_sessions_print_what_they_show(session):
    lines = session.splitlines()
    output = run_script("\n".join(line[2:] for line in lines if line.startswith("$ ")))
    shown = [line.rstrip() for line in lines if not line.startswith("$ ")]
    # Ranks print in any order.
    assert sorted(map(str.rstrip, output.splitlines())) == sorted(shown)


@pytest.mark.parametrize("code", runnable("cpp"))
def test_code_compiles_and_runs(code):
    if "int main(" not in code:
        code = re.sub(r"((?:#include.*\n)+)", r"\1int main() {\n", code, count=1) + "}\n"
    source = Path("example.cpp").resolve()
    source.write_text(code)
    succeeds(run("-n", 2, build(source, *pkg_config("convene-fabric"), *SANITIZE)))
