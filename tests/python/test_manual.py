"""The manual's examples run as they are written, and print what they show.

A page's blocks of sh, python and r run in order in one folder. A block of console is for another machine.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec

import pytest
from conftest import BUILD, ROOT

BLOCK = re.compile(r"```(sh|python|r)\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
WRITTEN = [page for page in sorted(ROOT.glob("docs/**/*.md")) if page.name != "options.md"]
PAGES = [page for page in [ROOT / "README.md", *WRITTEN] if BLOCK.search(page.read_text())]
FRACTION = re.compile(r"\d+\.\d+")


def agrees(shown, printed):
    """Fractions may differ a little, because another vector level gives other, equally good specifications."""
    if FRACTION.sub("", shown).split() != FRACTION.sub("", printed).split():
        return False
    expected, found = ([float(number) for number in FRACTION.findall(text)] for text in (shown, printed))
    return found == pytest.approx(expected, rel=0.02)


@pytest.fixture(scope="module")
def r_library(tmp_path_factory):
    """A folder with the R package, over an installed copy of this build."""
    if not shutil.which("R") and "CI" not in os.environ:
        pytest.skip("R is not installed")
    folder = tmp_path_factory.mktemp("r")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True)
    environment = os.environ | {"PKG_CONFIG_PATH": str(next(folder.glob("lib*/pkgconfig")))}
    source = shutil.copytree(ROOT / "r", folder / "source")
    subprocess.run(["R", "CMD", "INSTALL", "--preclean", "-l", folder, source], env=environment, check=True)
    return folder


def check(language, code, shown, environment):
    # Another tool's example runs only where that is installed.
    if "from learnware" in code and find_spec("learnware") is None:
        return
    command = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"], "r": ["Rscript", "-e"]}[language]
    result = subprocess.run([*command, code], env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    for line in shown.splitlines():
        assert any(agrees(line, printed) for printed in ["...", *result.stdout.splitlines()]), (line, result.stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples(page, tmp_path, cli, request):
    if not cli("info")["models"]["onnx"] and "CI" not in os.environ:
        pytest.skip("built without ONNX Runtime")
    (tmp_path / "data").symlink_to(ROOT / "data")
    environment = os.environ | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}
    blocks = BLOCK.findall(page.read_text())
    if any(language == "r" for language, _, _ in blocks):
        environment["R_LIBS"] = str(request.getfixturevalue("r_library"))
    try:
        for block in blocks:
            check(*block, environment)
    except BaseException:
        for started in tmp_path.glob("*.pid"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(started.read_text()), signal.SIGTERM)
        raise


def test_the_tutorials_are_among_them():
    assert len([page for page in PAGES if page.parent.name == "tutorials"]) == 4


def test_the_manual_is_short():
    assert sum(len(page.read_text().split()) for page in WRITTEN) <= 35_000


def test_prose_is_wrapped():
    """A table's row cannot be wrapped, nor can a block of code."""
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *WRITTEN]:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL).splitlines()
        assert [line for line in prose if len(line) > 120 and not line.startswith("|")] == [], page


def test_the_page_of_options_is_what_the_program_prints():
    printed = subprocess.check_output([BUILD / "bin/hetra", "--reference"], text=True)
    expected = (ROOT / "docs/reference/options.md").read_text()
    assert printed == expected, "run: build/bin/hetra --reference > docs/reference/options.md"
