import statistics
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT, read_csv

sys.path.append(str(ROOT / "experiments"))
import digits_market


def run(program, folder, *arguments):
    """The results by table, scenario, setting, method and metric."""
    subprocess.run([BUILD / "bin" / program, "--out", folder, *map(str, arguments)], check=True)
    return {tuple(row.values())[:5]: float(row["value"]) for row in read_csv(folder / "results.csv")}


def test_the_papers_market_serves_a_user_with_other_columns(hetra):
    scores = digits_market.score_split(hetra.program, 0)
    assert statistics.fmean(digits_market.mean_by_mix(scores, "mixture")) >= 0.92
    assert statistics.fmean(digits_market.mean_by_mix(scores, "subspace")) >= 0.45
    assert statistics.fmean(digits_market.mean_by_mix(scores, "random")) == pytest.approx(0.29, abs=0.02)


def test_the_market_trials_run(tmp_path, shared):
    results = run("hetra_market_trials", tmp_path, "--data", shared / "data", "--quick")
    assert results["no_match", "digits", "all rows", "real", "matched"] == 1
    assert results["no_match", "digits", "all rows", "normal", "matched"] == 0
    assert results["large_market", "digits", "1", "mixture", "accuracy"] > 0.8
    assert results["search_time", "22 of 22 columns; 2 tasks", "60", "mixture", "share_found"] == 1
