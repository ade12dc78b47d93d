"""The default fit on real tables, and predictions from its model file."""

import math
import random
import sys

import pytest
from conftest import GAPMINDER, GAPMINDER_FIT, ROOT, read_csv, write_csv

sys.path.append(str(ROOT / "experiments"))
import climate_holdout


def coefficients(fit):
    named = {c["term"]: c["estimate"] for c in fit["global"]}
    return named | {(d["name"], k): value for d in fit["domains"] for k, value in enumerate(d["coefficients"])}


def test_the_default_fit_ignores_order_files_and_units(hetra):
    expected = hetra.json("diffs", "fit", GAPMINDER, *GAPMINDER_FIT)
    assert expected["method"] == "mixture"
    suggested = [domain["suggested_subgroup"] for domain in expected["domains"]]
    assert len(set(suggested)) == 3
    rows = read_csv(GAPMINDER)
    random.Random(0).shuffle(rows)
    write_csv(hetra.folder / "a.csv", rows[:700], list(rows[0]))
    write_csv(hetra.folder / "b.csv", rows[700:], list(rows[0])[::-1])
    shuffled = hetra.json("diffs", "fit", "a.csv", "b.csv", *GAPMINDER_FIT)
    assert coefficients(shuffled) == pytest.approx(coefficients(expected), abs=1e-5)
    assert shuffled["suggested"]["sizes"] == expected["suggested"]["sizes"]
    assert shuffled["forecast_widening"] == pytest.approx(expected["forecast_widening"], rel=1e-5)

    in_years = hetra.json("diffs", "fit", GAPMINDER, *GAPMINDER_FIT[:-1], "year")
    assert [domain["suggested_subgroup"] for domain in in_years["domains"]] == suggested
    assert in_years["global"][0]["estimate"] == pytest.approx(expected["global"][0]["estimate"], abs=1e-4)


def test_a_text_column_equals_its_indicators(hetra):
    rows = read_csv(GAPMINDER)
    levels = ["Americas", "Asia", "Europe", "Oceania"]
    for row in rows:
        row |= {f"continent[{level}]": int(row["continent"] == level) for level in levels}
        row["code"] = ["Africa", *levels].index(row["continent"]) + 8
    write_csv(hetra.folder / "t.csv", rows, list(rows[0]))
    fit = "diffs fit t.csv --domain country --response life_expectancy --max-subgroups 1 --global".split()
    expected = hetra.json(*fit, ",".join(f"continent[{level}]" for level in levels))
    assert coefficients(hetra.json(*fit, "continent")) == pytest.approx(coefficients(expected), abs=1e-6)
    coded = hetra.json(*fit, "code", "--categorical", "code")
    assert [c["term"] for c in coded["global"]] == ["code[9]", "code[10]", "code[11]", "code[12]"]
    assert coded["reml_log_likelihood"] == pytest.approx(expected["reml_log_likelihood"], abs=1e-6)


def test_aliased_columns_and_incomplete_rows_are_dropped_and_named(hetra):
    rows = read_csv(GAPMINDER)
    rows[5]["log_gdp"], rows[9]["life_expectancy"] = "", "NA"
    write_csv(hetra.folder / "t.csv", rows, list(rows[0]))
    arguments = ["diffs", "fit", "t.csv", *GAPMINDER_FIT, "--global", "year", "-o", "m.json"]
    fit = hetra.json(*arguments)
    assert (fit["rows"], fit["dropped_rows"], fit["dropped_terms"]) == (1702, 2, ["year"])
    notes = hetra.run(*arguments).stderr
    assert "2 rows with missing values in log_gdp, life_expectancy" in notes
    assert "other terms: year" in notes

    # The subgroups that the search finds here do not predict, but given ones always do.
    fit = hetra.json(*arguments, "--subgroups", "continent")
    hetra("diffs", "predict", "m.json", "t.csv", "-o", "out.csv")
    predictions = read_csv(hetra.folder / "out.csv")
    assert [i for i, row in enumerate(predictions) if not row["prediction"]] == [5]
    domain = fit["domains"][0]
    terms = [1, float(rows[0]["decades"]), float(rows[0]["log_gdp"])]
    by_hand = sum(a * b for a, b in zip(terms, [*domain["coefficients"], fit["global"][0]["estimate"]], strict=True))
    assert (float(predictions[0]["prediction"]), predictions[0]["subgroup"]) == (
        pytest.approx(by_hand),
        domain["subgroup"],
    )


def test_a_new_domain_is_placed_by_a_few_rows(hetra):
    rows = read_csv(GAPMINDER)
    new = [row for row in rows if row["country"] == "Norway"]
    for name, part in (("fit", [row for row in rows if row not in new]), ("seen", new[::3]), ("asked", new[1::3])):
        write_csv(hetra.folder / f"{name}.csv", part, list(rows[0]))
    fit = hetra.json("diffs", "fit", "fit.csv", *GAPMINDER_FIT, "-o", "m.json")
    predict = ["diffs", "predict", "m.json", "asked.csv"]
    unplaced = hetra.json(*predict)["predictions"]
    assert unplaced == hetra.json(*predict, "--level", "population")["predictions"]
    assert "--calibrate" in hetra.run(*predict).stderr
    sweden = next(domain for domain in fit["domains"] if domain["name"] == "Sweden")
    placed = hetra.json(*predict, "--calibrate", "seen.csv")["predictions"]
    for narrow, wide, row in zip(placed, unplaced, new[1::3], strict=True):
        assert (narrow["subgroup"], wide["subgroup"]) == (sweden["subgroup"], None)
        assert narrow["lower"] < float(row["life_expectancy"]) < narrow["upper"]
        assert narrow["upper"] - narrow["lower"] < (wide["upper"] - wide["lower"]) / 2


def test_version_1_of_the_model_opens_and_others_are_refused(hetra):
    model = ROOT / "tests/formats/diffs-1.json"
    predict = ["diffs", "predict", model, "-"]
    # Its rows were a: 1 and 3, b: 4 and 6, each once with either kind and 10 more for "large"; noise 4, effects 3.
    found = hetra.json(*predict, stdin="site,kind\na,large\nc,small\n")["predictions"]
    assert [row["prediction"] for row in found] == pytest.approx([13.5 - 0.75 * 1.5, 3.5])
    assert "line 3, column 'kind': the fit never saw the category 'huge'" in hetra.error(
        *predict, stdin="site,kind\na,large\na,huge\n"
    )
    assert "no column 'site'" in hetra.error(*predict, stdin="kind,x\nlarge,1\n")
    (hetra.folder / "newer.json").write_text(model.read_text().replace('"version":1', '"version":99'))
    assert "format version 99" in hetra.error("diffs", "predict", "newer.json", "-")


def test_version_3_of_a_model_with_times_opens(hetra):
    # It has centred columns, dates and AR(1) noise, and its plain model predicts.
    rows = "site,day,stamp\nnew,2024-03-20,1000004\ns0,2024-03-13,1000004\n"
    found = hetra.json("diffs", "predict", ROOT / "tests/formats/diffs-3-timed.json", "-", stdin=rows)["predictions"]
    slope, intercept, noise, effect, time = 0.5471627046, 6.8242464668, 0.7287318388, 35.774433414, 4.8354286641
    level = intercept + (5.9013200533 - 3.0293112257 * slope - 2.0195408171 * intercept) / (
        2.0195408171 + noise / effect
    )
    last_noise = 3.45 - level - 3 * slope
    expected = [intercept + 2 * slope, level + 2 * slope + math.exp(-1 / time) * last_noise]
    assert [row["prediction"] for row in found] == pytest.approx(expected)


def test_held_out_years_of_climate_are_predicted_as_well_as_by_lmer(hetra, shared):
    holdout = climate_holdout.Holdout(hetra.program, shared / "data/nclimdiv.csv.gz", hetra.folder)
    assert "-1401243.15" in holdout.fit(holdout.train, *climate_holdout.PLAIN)
    holdout.fit(holdout.train)
    error, coverage = holdout.score(holdout.test)
    assert error <= 47.0
    assert coverage == pytest.approx(0.95, abs=0.01)
