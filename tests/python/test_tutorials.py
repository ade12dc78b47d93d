"""The manual's tutorials run as they are written, and print what they show."""

import contextlib
import os
import re
import signal
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

BLOCK = re.compile(r"```(sh|python)\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
FRACTION = re.compile(r"\d+\.\d+")


def agrees(shown, printed):
    """Fractions may differ a little, because another vector level gives other, equally good specifications."""
    if FRACTION.sub("", shown).split() != FRACTION.sub("", printed).split():
        return False
    expected, found = ([float(number) for number in FRACTION.findall(text)] for text in (shown, printed))
    return found == pytest.approx(expected, rel=0.02)


def check(language, code, shown, environment):
    command = ["bash", "-euc", code] if language == "sh" else [sys.executable, "-c", code]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    for line in shown.splitlines():
        assert any(agrees(line, printed) for printed in ["...", *result.stdout.splitlines()]), (line, result.stdout)


@pytest.mark.parametrize("page", ["tutorial-diffs.md", "tutorial-learnware.md", "tutorial-sites.md"])
def test_tutorial(page, tmp_path, cli):
    if not cli("info")["models"]["onnx"] and "CI" not in os.environ:
        pytest.skip("built without ONNX Runtime")
    (tmp_path / "data").symlink_to(ROOT / "data")
    environment = os.environ | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}
    blocks = BLOCK.findall((ROOT / "docs" / page).read_text())
    assert len(blocks) > 3
    try:
        for block in blocks:
            check(*block, environment)
    except BaseException:
        for started in tmp_path.glob("*.pid"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(started.read_text()), signal.SIGTERM)
        raise
