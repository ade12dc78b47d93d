"""The experiments on natural sites run, and the market helps on a real table of them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT


def run(script, *arguments):
    folder = Path(os.environ.get("HETRA_SHARED_DIR", ROOT.parent / "shared"))
    if not folder.exists():
        pytest.skip(f"{folder} is absent; set HETRA_SHARED_DIR")
    command = [sys.executable, ROOT / "experiments" / script, folder / "data/sites/vowel.csv.gz", *arguments]
    return [line.split() for line in subprocess.check_output(command, text=True).splitlines()]


def test_a_new_speaker_gains_from_the_market_and_from_ten_labels():
    *_, unlabelled, labelled = run("sites.py")
    blend, route, ridge = float(unlabelled[1]), float(unlabelled[2]), float(labelled[2])
    assert float(labelled[1]) < ridge < blend < min(1, route)


def test_the_blend_beats_routing_among_many_classes():
    *_, route, blend = run("many_classes.py", "--label", "y", "--exclude", "site", "--splits", "2")
    assert float(blend[1]) > float(route[1])
