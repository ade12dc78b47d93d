"""Data that trouble mixed models and kernel methods get the right answer, or a message that names the cause."""

import json
import math
import random
import statistics

import pytest
from conftest import ROOT, write_csv

FIT = ["diffs", "fit", "t.csv", "--domain", "d", "--response", "y"]
SPEC = ["spec", "create", "t.csv", "--exclude", "d", "-o", "s.json"]


def table(hetra, domains, rows, columns=lambda row: {}):
    """y = u + (2 + v) x + e, with all four standard normal and u and v the domain's own, unless `columns` has a y."""
    draw = random.Random(0)
    made = []
    for d in range(domains):
        u, v = draw.gauss(0, 1), draw.gauss(0, 1)
        for _ in range(rows):
            x, e = draw.gauss(0, 1), draw.gauss(0, 1)
            made.append({"d": d, "x": x, "y": u + (2 + v) * x + e} | columns({"u": u, "v": v, "x": x, "e": e}))
    write_csv(hetra.folder / "t.csv", made, list(made[0]))
    return made


def run(hetra, *arguments, is_identified=True):
    """The JSON result, which has no NaN unless a variance is not identified, and the notes."""
    result = hetra.run(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    assert ("null" not in result.stdout) == is_identified
    return json.loads(result.stdout), result.stderr


def estimates(fit):
    return {term["term"]: term["estimate"] for term in fit["global"] + fit["subgroups"][0]["coefficients"]}


def test_125000_domains_of_two_rows_with_two_varying_terms(hetra):
    table(hetra, 125_000, 2)
    fit, _ = run(hetra, *FIT, "--varying", "x")
    assert len(fit["subgroups"]) == 1
    assert estimates(fit) == pytest.approx({"(Intercept)": 0, "x": 2}, abs=0.02)
    (first, _), (_, second) = fit["effect_covariance"]
    assert [fit["noise_variance"], first, second] == pytest.approx([1, 1, 1], abs=0.03)


def test_as_many_random_effects_as_rows(hetra):
    responses = [row["y"] for row in table(hetra, 200, 1)]
    fit, notes = run(hetra, *FIT, "--max-subgroups", 1, is_identified=False)
    assert "the noise is hard to tell from the effects" in notes
    assert (fit["noise_variance"], fit["effect_covariance"]) == (None, [[None]])
    error = fit["subgroups"][0]["coefficients"][0]["std_error"]
    assert 200 * error**2 == pytest.approx(statistics.variance(responses))
    assert estimates(fit)["(Intercept)"] == pytest.approx(statistics.mean(responses))


@pytest.mark.parametrize("method", ["mixture", "pairwise"])
def test_one_domain_is_least_squares(hetra, method):
    rows = table(hetra, 1, 50)
    line = statistics.linear_regression([row["x"] for row in rows], [row["y"] for row in rows])
    fit, notes = run(hetra, *FIT, "--varying", "x", "--method", method, is_identified=False)
    assert estimates(fit) == pytest.approx({"(Intercept)": line.intercept, "x": line.slope})
    assert "no subgroup has two domains" in notes


def test_columns_that_sum_to_one(hetra):
    table(hetra, 30, 10, lambda row: {"a": math.sin(row["e"]) ** 2, "b": math.cos(row["e"]) ** 2})
    fit, notes = run(hetra, *FIT, "--global", "a,b")
    assert "a combination of other terms: b" in notes
    assert estimates(fit) == pytest.approx(estimates(run(hetra, *FIT, "--global", "a")[0]))


def test_a_global_column_that_is_constant_within_domains(hetra):
    table(hetra, 400, 5, lambda row: {"c": row["v"], "y": row["u"] + 3 * row["v"] + row["e"]})
    assert estimates(run(hetra, *FIT, "--global", "c")[0])["c"] == pytest.approx(3, abs=0.2)
    assert "The mixture method can fit such domains" in hetra.error(*FIT, "--global", "c", "--method", "pairwise")


def test_groups_with_no_real_variance(hetra):
    (hetra.folder / "t.csv").write_text("d,y\n" + "".join(f"{d},{y}\n" for d in range(20) for y in (1, 2, 6)))
    fit, notes = run(hetra, *FIT)
    assert (fit["effect_covariance"], len(fit["subgroups"])) == ([[0]], 1)
    assert fit["noise_variance"] == pytest.approx(statistics.variance([1, 2, 6] * 20))
    assert "has variance 0" in notes


def test_a_category_that_the_fit_never_saw(hetra):
    table(hetra, 10, 10, lambda row: {"kind": "up" if row["e"] > 0 else "down"})
    hetra(*FIT, "--global", "kind", "-o", "m.json")
    error = hetra.error("diffs", "predict", "m.json", "-", stdin="d,kind\n1,up\n2,sideways\n")
    assert "line 3, column 'kind': the fit never saw the category 'sideways'" in error


def test_values_offset_by_a_billion(hetra):
    table(hetra, 30, 10, lambda row: {"t": 1e9 + row["x"]})
    for role in ("--global", "--varying"):
        slopes = [estimates(run(hetra, *FIT, role, name, "--covariance", "unstructured")[0])[name] for name in "xt"]
        assert slopes[1] == pytest.approx(slopes[0], rel=1e-5)
    # Only a varying intercept could take in the offset of a varying term.
    assert "'t' has an offset so large" in hetra.error(*FIT, "--varying", "x,t", "--intercept", "global")
    near, far = (run(hetra, *SPEC[:3], "--columns", name, "--size", 5, "-o", "s.json")[0] for name in "xt")
    assert [far["gamma"], far["mmd2"]] == pytest.approx([near["gamma"], near["mmd2"]], rel=1e-2)
    for flags in ([], ["--noise-variance", 1, "--effect-variance", 1]):
        likelihoods = []
        for offset in (0, 1e9):
            table(hetra, 30, 10, lambda row, offset=offset: {"y": offset + row["u"] + row["e"]})
            likelihoods.append(run(hetra, *FIT, *flags)[0]["reml_log_likelihood"])
        assert likelihoods[1] == pytest.approx(likelihoods[0], abs=1e-4)


@pytest.mark.parametrize("line", [2, 9])
@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999"])
def test_infinities(hetra, line, cell):
    rows = table(hetra, 5, 5)
    rows[line - 2]["x"] = cell
    write_csv(hetra.folder / "t.csv", rows, list(rows[0]))
    for command in ([*FIT, "--global", "x"], SPEC, ["train", "t.csv", "--target", "y", "-o", "m.json"]):
        assert f"line {line}, column 'x': '{cell}' is not a finite number" in hetra.error(*command)


def test_one_blank_cell(hetra):
    rows = table(hetra, 10, 10)
    write_csv(hetra.folder / "t.csv", rows[1:], list(rows[0]))
    expected = estimates(run(hetra, *FIT, "--global", "x")[0])
    rows[0]["x"] = ""
    write_csv(hetra.folder / "t.csv", rows, list(rows[0]))
    fit, notes = run(hetra, *FIT, "--global", "x")
    assert estimates(fit) == expected
    assert "dropped 1 row with missing values in x" in notes
    assert run(hetra, *SPEC)[0]["filled_cells"] == 1


def test_fewer_rows_than_points_and_a_squared_mmd_that_rounds_below_zero(hetra):
    for rows in range(2, 13):
        table(hetra, 1, rows)
        made, notes = run(hetra, *SPEC, "--size", 100, "--min-support", 1)
        assert f"support only {rows} points" in notes
        assert 0 <= made["mmd2"] < 1e-9
        assert 0 <= hetra.json("spec", "compare", "s.json", "s.json")["mmd2"] < 1e-15
    assert run(hetra, *SPEC, "--size", 100, "--min-support", 5)[0]["size"] == 2


def test_a_single_row(hetra):
    (row,) = table(hetra, 1, 1)
    assert "no more rows than coefficients" in hetra.error(*FIT)
    assert "lower the minimum support" in hetra.error(*SPEC)
    run(hetra, *SPEC, "--min-support", 1)
    assert json.loads((hetra.folder / "s.json").read_text())["z"] == [[row["x"], row["y"]]]


def test_a_thousand_columns(hetra):
    draw = random.Random(1)

    def wide(row):
        values = {f"v{j}": round(draw.gauss(0, 1), 2) for j in range(1000)}
        return values | {"y": row["u"] + 3 * values["v999"] + row["e"] / 10}

    table(hetra, 4, 300, wide)
    made, _ = run(hetra, *SPEC, "--size", 5, "--steps", 5)
    assert (len(made["columns"]), made["size"]) == (1002, 5)
    assert 0 < made["mmd2"] < 0.01
    known = ["--noise-variance", 0.01, "--effect-variance", 1, "--max-subgroups", 1]
    found = estimates(run(hetra, *FIT, "--global", "v*", *known)[0])
    assert [found[f"v{j}"] for j in range(1000)] == pytest.approx([0] * 999 + [3], abs=0.04)
    assert "make some global" in hetra.error(*FIT, "--varying", "v*")


def hard_fit(name, flags):
    return ["diffs", "fit", ROOT / "tests/inputs" / f"{name}.csv", "--domain", "g", "--response", "y", *flags.split()]


def test_the_better_of_two_optima_is_found(hetra):
    fit = hetra.json(*hard_fit("two-optima", "--varying t --max-subgroups 1 --covariance isotropic"))
    # From a grid over the ratio of the variances. The other optimum is at -957.10.
    assert fit["log_likelihood"] == pytest.approx(-661.4784, abs=1e-4)


def test_correlated_effects_of_few_domains_are_one_population(hetra):
    fit = hetra.json(*hard_fit("one-population", "--varying a,b,ab"))
    assert len(fit["subgroups"]) == 1
    assert fit["reml_log_likelihood"] == pytest.approx(-588.6186, abs=1e-4)


def test_a_years_square_is_kept(hetra):
    fit = hetra.json(*hard_fit("year-squared", "--global year,year2"))
    assert [fit["global"][1]["estimate"], fit["noise_variance"]] == pytest.approx([0.30199, 0.2260], abs=3e-5)


def test_a_constant_response_is_called_so(hetra):
    assert "the response is constant" in hetra.error(*hard_fit("constant", "--global x"))
