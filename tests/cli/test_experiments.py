import json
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


def test_the_learnware_runner_resumes_and_keeps_earlier_tables(tmp_path, shared):
    flags = ["--data", shared / "data", "--quick", "--device", "cpu", "--seed", 3]
    first = run("hetra_learnware_paper", tmp_path, *flags, "--only", "toy", "--repeats", 2)
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["settings"]["seed"], record["tables"]["toy"]["repeats"]) == (3, 2)
    assert record["commit"]
    assert record["hardware"]["cpu"]

    # As after an interruption: one repeat is lost, and the other must not be done again.
    kept, lost = sorted(tmp_path.glob("checkpoints/*/toy/*.csv"))
    lost.unlink()
    written = kept.stat().st_mtime_ns
    assert run("hetra_learnware_paper", tmp_path, *flags, "--only", "toy", "--repeats", 2) == first
    assert kept.stat().st_mtime_ns == written

    both = run("hetra_learnware_paper", tmp_path, *flags, "--only", "table2")
    assert first.items() < both.items()
    assert both["table2", "all", "all", "mixture", "mean_accuracy"] > 0.9
    # The two models with the user's columns know none of the first task's digits.
    assert both["table2", "digits", "1", "random", "accuracy"] == 0


def test_both_papers_run_quickly_into_one_page(tmp_path, shared):
    results = {
        paper: run(f"hetra_{paper}_paper", tmp_path / paper, "--data", shared / "data", "--quick")
        for paper in ("learnware", "diffs")
    }
    assert results["diffs"]["table1", "synthetic", "M=50 n=100 p=q=10 S=5", "pairwise", "nmi"] > 0.95
    held_out = {
        key[3]: value for key, value in results["diffs"].items() if key[1:3] + key[4:] == ("nclimdiv", "12 rows", "mse")
    }
    assert held_out["mixture"] < held_out["pooled"] < held_out["gls"]

    pytest.importorskip("matplotlib")
    script = [sys.executable, ROOT / "experiments" / "report", tmp_path / "learnware", tmp_path / "diffs"]
    subprocess.run([*script, "--out", tmp_path / "report"], check=True)
    page = (tmp_path / "report" / "report.html").read_text()
    assert page.count('src="') == page.count('src="data:image/png') == len(list(tmp_path.glob("report/*.png"))) == 10
    measured = results["learnware"]["table2", "digits", "1", "subspace", "accuracy"]
    assert f'{measured:.4g}<br><span class="published">0.729</span>' in page


@pytest.mark.parametrize(("arguments", "named"), [(["--only", "table9"], "table9"), (["--only", "table2"], "--data")])
def test_wrong_usage_is_named(tmp_path, arguments, named):
    command = [BUILD / "bin" / "hetra_diffs_paper", "--out", tmp_path, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert named in result.stderr
