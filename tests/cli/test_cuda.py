"""Whole jobs give the CPU's results on the CUDA back end: on the emulator always, and on a GPU if there is one."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import DIGITS, GAPMINDER, GAPMINDER_FIT, ROOT, VARIANCES, read_csv, write_csv
from visits import COLUMNS, visits


@pytest.fixture(params=["emulator", "gpu"])
def on_both(request, hetra):
    """Runs a command on the CPU and on CUDA, and returns both results."""
    if request.param == "emulator":
        request.getfixturevalue("emulator")
    elif "HETRA_REQUIRE_CUDA" not in os.environ and not hetra.json("info")["cuda"]["available"]:
        pytest.skip("there is no GPU")

    def run(*arguments):
        results = [
            hetra.json(*(str(a).format(device) for a in arguments), "--device", device) for device in ("cpu", "cuda")
        ]
        assert [result["backend"] for result in results] == ["cpu", "cuda"]
        return results

    return run


@pytest.mark.parametrize("flags", [["--method", "pairwise", *VARIANCES], []])
def test_diffs_fit(on_both, flags):
    cpu, cuda = on_both("diffs", "fit", GAPMINDER, *GAPMINDER_FIT, *flags)
    for expected, found in zip(cpu["domains"], cuda["domains"], strict=True):
        assert found["subgroup"] == expected["subgroup"]
        assert found["coefficients"] == pytest.approx(expected["coefficients"], abs=1e-8 if flags else 1e-5)


@pytest.mark.parametrize(
    ("response", "flags"), [("life_expectancy", []), ("life_expectancy > 60", ["--family", "binomial"])]
)
def test_a_fit_of_rows(hetra, on_both, response, flags):
    rows = read_csv(GAPMINDER)[:360]
    write_csv(hetra.folder / "t.csv", rows, list(rows[0]))
    formula = f"{response} ~ log_gdp + (1 | country) + (1 | year)"
    cpu, cuda = on_both("diffs", "fit", "t.csv", "--formula", formula, "--max-subgroups", 1, *flags)
    assert cuda["log_likelihood"] == pytest.approx(cpu["log_likelihood"], abs=1e-7)
    first, expected = ({**fit["global"][0]} for fit in (cuda, cpu))
    assert first.pop("term") == expected.pop("term")
    assert first == pytest.approx(expected, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        "count~x+(1|patient) --family negative-binomial --zero ~x --quadrature 3",
        "count~x+(1|rater) --family poisson --quadrature 1",
        "w~x+(1|rater) --family ordinal --link probit --quadrature 1",
        "y~x+(1|patient) --dispersion ~t",
    ],
)
def test_a_fit_with_further_parameters(hetra, on_both, model):
    write_csv(hetra.folder / "t.csv", visits()[:120], COLUMNS)
    cpu, cuda = on_both("diffs", "fit", "t.csv", "--max-subgroups", 1, "--formula", *model.split())
    assert cuda["log_likelihood"] == pytest.approx(cpu["log_likelihood"], abs=1e-7)
    assert cuda["global"][0]["p_value"] == pytest.approx(cpu["global"][0]["p_value"], rel=1e-3)


@pytest.mark.usefixtures("on_both")
def test_training(hetra):
    # With fewer rows the products are so small that they stay on the host.
    write_csv(hetra.folder / "t.csv", read_csv(GAPMINDER)[:200], ["life_expectancy", "log_gdp", "decades"])
    weights = []
    for device in ("cpu", "cuda"):
        hetra("train", "t.csv", "--target", "life_expectancy", "--device", device, "-o", "m.json")
        weights.append(json.loads((hetra.folder / "m.json").read_text())["decisions"][0]["coefficients"])
    assert weights[1] == pytest.approx(weights[0], rel=1e-6, abs=1e-7)


def test_spec_create(hetra, on_both, tmp_path):
    hetra("diffs", "simulate", "--domains", 5, "--rows", 20, "--varying", 1, "--global", 2, "-o", "t.csv")
    # The steps magnify rounding, so only a few can be compared digit for digit.
    cpu, cuda = on_both("spec", "create", "t.csv", "--exclude", "domain,subgroup", "--steps", 5, "-o", "{}.json")
    assert cuda["mmd2"] == pytest.approx(cpu["mmd2"], rel=1e-8)
    cpu, cuda = (json.loads((tmp_path / f"{device}.json").read_text()) for device in ("cpu", "cuda"))
    assert cuda["beta"] == pytest.approx(cpu["beta"], abs=1e-8)


@pytest.mark.parametrize("flags", [["--shortlist", 1], ["--method", "subspace", "--sweeps", 20]])
def test_search(hetra, on_both, market, flags):
    for device in ("cpu", "cuda"):
        shutil.copy(hetra.folder / market, hetra.folder / f"{device}.db")  # so that each learns its own subspace
    hetra("spec", "create", DIGITS, "--columns", "r1*,r2*,r6*", "--size", 10, "-o", "need.json")
    cpu, cuda = on_both("market", "search", "{}.db", "need.json", "--force", *flags)
    assert [m["weight"] for m in cuda["learnwares"]] == pytest.approx([m["weight"] for m in cpu["learnwares"]])
    assert cuda["distance"] == pytest.approx(cpu["distance"])


def test_reuse(hetra, on_both, market):
    rows = [row for row in read_csv(DIGITS) if row["digit"] in "02"][-14:]
    rows[0]["r1c3"] = ""
    write_csv(hetra.folder / "few.csv", rows, [f"r{r}c{c}" for r in (1, 3, 6) for c in (2, 3, 4)])
    cpu, cuda = on_both("reuse", market, "few.csv", "--combine", "vote")
    assert [m["weight"] for m in cuda["learnwares"]] == pytest.approx([m["weight"] for m in cpu["learnwares"]])
    assert cuda["predictions"] == cpu["predictions"]


def test_both_main_jobs_on_a_part_of_the_real_tables(hetra, emulator, shared):
    command = [sys.executable, ROOT / "experiments/main_jobs.py", "--part", "--hetra", hetra.program]
    command += ["--climate", shared / "data/nclimdiv.csv.gz"]
    done = subprocess.run(command, env=hetra.environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("| cuda |") == 2
