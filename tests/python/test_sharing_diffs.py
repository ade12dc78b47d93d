"""Stored DiffS models and files of sums give no row away, and predict and fit as the rows do."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sharing import CLINIC, SAMPLES, shown

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
PLAIN = {"domain": "d", "response": "y", "max_subgroups": 1}


def panel(sizes, seed=0, correlation=0.0):
    random = np.random.default_rng(seed)
    d = np.repeat(np.arange(len(sizes)), sizes)
    noise = random.normal(size=len(d))
    for i in range(1, len(d)):
        noise[i] = correlation * noise[i - 1] + np.sqrt(1 - correlation**2) * noise[i]
    table = pd.DataFrame({"d": d, "x": 100 + random.normal(size=len(d)), "z": 20 + random.normal(size=len(d))})
    table["t"] = table.groupby("d").cumcount()
    effects = random.normal(size=(2, len(sizes)))
    return table.assign(y=500 + table["x"] + effects[0][d] + effects[1][d] * (table["z"] - 20) + noise)


def readable(content):
    """What a reader gets by adding the origin to each domain's products."""
    stored = json.loads(content)
    width = len(stored["global_terms"] + stored["varying_terms"]) + 1
    origin = np.array(stored["prediction"]["origin"] or [0] * width)
    rows = [np.reshape(domain["products"], (-1, len(origin))) + origin for domain in stored["domains"]]
    return json.dumps([np.concatenate(rows).tolist(), stored]).encode()


@pytest.mark.parametrize(
    "terms",
    [
        {"global_": ["x", "z"]},
        {"global_": "x", "varying": "z"},
        {"global_": "x", "varying": "z", "intercept": "global"},
        {},
    ],
    ids=str,
)
@pytest.mark.parametrize("offset", [0, 1e5])
def test_a_domain_of_one_row_cannot_be_read_and_is_predicted_as_well(terms, offset):
    whole = panel([7] * 200 + [8, 9, 20] * 30)
    whole[["x", "y"]] += offset
    known, new = whole[whole["t"] >= 6], whole[whole["t"] < 6]
    fit = hetra.diffs.fit(known, **PLAIN, **terms)
    assert shown(known[["x", "z", "y"]], readable(fit.to_bytes())) == 0
    assert (
        shown(known[["x", "z", "y"]], readable(hetra.diffs.fit(known, **PLAIN, **terms, keep_rows=True).to_bytes()))
        >= 200
    )

    exact, stored = fit.predict(new), hetra.diffs.from_bytes(fit.to_bytes()).predict(new)
    is_kept = new["d"] >= (0 if terms == {"global_": ["x", "z"]} or "intercept" in terms else 200)
    assert stored["prediction"][is_kept].tolist() == pytest.approx(exact["prediction"][is_kept].tolist(), rel=1e-9)
    errors = [np.mean((each["prediction"] - new["y"]) ** 2) for each in (stored, exact)]
    assert errors[0] < 1.01 * errors[1]
    covered = [new["y"].between(each["lower"], each["upper"]).mean() for each in (stored, exact)]
    assert covered[0] == pytest.approx(covered[1], abs=0.015)


@pytest.mark.parametrize("family", ["binomial", "ordinal"])
@pytest.mark.parametrize("bars", ["(1 | d)", "(z | d)", "(1 | ward) + (1 | d)", "(1 | ward) + (z | d)"])
def test_a_single_answer_cannot_be_read(family, bars):
    table = panel([1] * 150 + [12] * 100)
    table = table.assign(y=(table["y"] > 600) * 1, z=table["z"] - 20, ward=np.arange(len(table)) % 9)
    fit = hetra.diffs.fit(table, f"y ~ z + {bars}", family=family, max_subgroups=1)
    stored = hetra.diffs.from_bytes(fit.to_bytes())
    alike, answers = table.assign(z=0, ward=0), table["y"][:150]
    assert np.corrcoef(fit.predict(alike)["prediction"][:150], answers)[0, 1] > 0.7
    stranger = stored.predict(alike.assign(d=-1))["prediction"][0]
    assert stored.predict(alike)["prediction"][:150].tolist() == pytest.approx([stranger] * 150, rel=1e-9)
    others = [each.predict(table)["prediction"][150:].tolist() for each in (fit, stored)]
    assert others[0] == pytest.approx(others[1], rel=1e-9)


@pytest.mark.parametrize("bars", ["(1 | d)", "(1 | ward) + (1 | d)"])
def test_a_weighted_answer_is_withheld_too_and_a_prediction_says_so(bars):
    table = panel([1] * 150 + [12] * 100)
    table = table.assign(y=(table["y"] > 600) * 1, w=20, ward=np.arange(len(table)) % 9)
    fit = hetra.diffs.fit(table, f"y ~ {bars}", family="binomial", weights="w", max_subgroups=1)
    with pytest.warns(hetra.Note, match="for 150 rows, the stored model lacks an effect"):
        found = hetra.diffs.from_bytes(fit.to_bytes()).predict(table.assign(ward=0))["prediction"]
    assert found[:150].nunique() == 1
    assert "guarded" not in fit.predict(table).attrs["note_kinds"]


def test_a_row_of_many_trials_keeps_its_effect():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"d": range(60), "y": random.binomial(200, 1 / (1 + np.exp(random.normal(size=60))))})
    fit = hetra.diffs.fit(table, "cbind(y, 200 - y) ~ (1 | d)", family="binomial", max_subgroups=1)
    found = hetra.diffs.from_bytes(fit.to_bytes()).predict(table)["prediction"]
    assert found.tolist() == pytest.approx((table["y"] / 200).tolist(), abs=0.05)


def test_forecasts_need_only_the_last_state():
    whole = panel([14] * 80, correlation=0.8)
    known, between, later = (
        whole[(whole["t"] < 11) & (whole["t"] != 5)],
        whole[whole["t"] == 5],
        whole[whole["t"] >= 11],
    )
    options = PLAIN | {"global_": "x", "varying": "z", "time": "t", "errors": "ar1"}
    fit = hetra.diffs.fit(known, **options)
    assert shown(known[["x", "z", "y"]], readable(fit.to_bytes())) == 0
    stored = hetra.diffs.from_bytes(fit.to_bytes())
    assert stored.to_bytes() == fit.to_bytes()
    for rows, more in ((later, {}), (later[later["t"] > 11], {"calibrate": later[later["t"] == 11]})):
        found, expected = stored.predict(rows, **more), fit.predict(rows, **more)
        assert np.mean((found["prediction"] - rows["y"]) ** 2) < 1.03 * np.mean(
            (expected["prediction"] - rows["y"]) ** 2
        )
        assert (found["upper"] - found["lower"]).mean() == pytest.approx(
            (expected["upper"] - expected["lower"]).mean(), rel=0.03
        )
    assert stored.predict(later)["prediction"].tolist() == pytest.approx(
        fit.predict(later)["prediction"].tolist(), rel=1e-9
    )

    with pytest.warns(hetra.Note, match="80 rows within the fitted times.*keep_rows=True"):
        stored.predict(between)
    kept = hetra.diffs.from_bytes(hetra.diffs.fit(known, **options, keep_rows=True).to_bytes())
    pd.testing.assert_frame_equal(kept.predict(between), fit.predict(between))


def test_a_last_state_is_rounded_where_it_would_be_the_response():
    known = panel([12] * 60, correlation=0.8)
    fit = hetra.diffs.fit(known, **PLAIN, global_="t", time="t", errors="ar1")
    stored = json.loads(fit.to_bytes())
    slope = stored["subgroups"][0]["coefficients"][0]
    read = [y + slope * (time - t) for ((time, t, _, y),) in (domain["rows"] for domain in stored["domains"])]
    # The step is the power of two nearest to a quarter of the innovation's deviation.
    innovation = np.sqrt(fit.noise_variance * (1 - fit.autocorrelation**2))
    misses = np.abs(read - known["y"][known["t"] == 11]) / innovation
    assert misses.median() > 0.02
    assert misses.max() <= np.sqrt(2) / 8


WARDS = {"domain": "ward", "response": "score", "global_": ["weight", "dose", "positive"]}


@pytest.mark.parametrize("rare", ["positive", "1 - positive", "1 + positive", "positive * dose"])
def test_sums_hide_a_rare_columns_rows_and_give_the_pooled_fit(rare):
    table = pd.read_csv(CLINIC / "clinic.csv")[:-1]
    table["positive"] = table.eval(rare)
    other = table.assign(ward=table["ward"].replace("w0", "new"), score=table["score"] + table["visit"] / 3)
    for name, rows in (("a", table), ("b", other)):
        assert hetra.diffs.summarise(rows, name, **WARDS)["pooled_terms"] == ["positive"]
    head, *domains = map(json.loads, Path("a").read_text().splitlines())
    origin = np.array(head["origin"])
    for domain in domains:
        gram = np.zeros((5, 5))
        gram[np.tril_indices(5)] = domain["sums"]
        gram += np.tril(gram, -1).T
        for usual in (0, 1):
            products = gram[2] + (origin[2] - usual) * gram[3]
            assert (
                abs(products[3]) < 1e-9
                or shown(table["weight"], json.dumps(products[0] / products[3] + origin[0]).encode()) == 0
            )
        assert domain["thirds"] == []
    found, expected = (
        hetra.diffs.fit(each, **options, max_subgroups=1).details
        for each, options in ((["a", "b"], {}), (pd.concat([table, other]), WARDS))
    )
    for key in ("log_likelihood", "noise_variance"):
        assert found[key] == pytest.approx(expected[key], rel=1e-7)
    pd.testing.assert_frame_equal(pd.DataFrame(found["global"]), pd.DataFrame(expected["global"]), rtol=1e-5)
    with pytest.raises(hetra.InvalidArgument, match="products of the global terms, and they pool them"):
        hetra.diffs.fit("a", method="pairwise")


@pytest.mark.parametrize("has_equal_noise", [True, False])
def test_the_search_finds_the_same_subgroups_in_pooled_sums(has_equal_noise):
    table = panel([40] * 90)
    if has_equal_noise:
        table["y"] = table["x"] + np.random.default_rng(1).normal(size=len(table))
    table["rare"] = ((table["t"] == 3) & (table["d"] % 4 == 0)).astype(int)
    table["y"] += 9 * (table["d"] % 3) + 2 * table["rare"]
    model = {"domain": "d", "response": "y", "global_": ["x", "z", "rare"]}
    hetra.diffs.summarise(table, "part", **model)
    found, expected = hetra.diffs.fit("part").details, hetra.diffs.fit(table, **model).details
    assert len(expected["subgroups"]) == 3
    assert [each["size"] for each in found["subgroups"]] == [each["size"] for each in expected["subgroups"]] == [30] * 3
    for own, known in zip(found["global"], expected["global"], strict=True):
        # Domains that the search weighs by their noise cannot be weighed within a pooled product.
        reach = 1e-4 if has_equal_noise else 0.5 if own["term"] == "rare" else 0.1
        assert own["estimate"] == pytest.approx(known["estimate"], abs=reach * known["std_error"])


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"global_": ["weight", "diet"]}, r"^'diet\[tube\]' stands out in only 3"),
        ({"global_": "positive", "varying": "dose"}, "in the domain 'w0', 'positive' stands out in only 1"),
        ({"varying": "positive"}, "in the domain 'w0', 'positive' stands out in only 1"),
        ({"varying": "dose", "response": "positive"}, "in the domain 'w0', 'positive' stands out in only 1"),
    ],
)
def test_sums_that_would_still_give_a_row_away_are_refused(terms, cause):
    with pytest.raises(hetra.DataError, match=cause):
        hetra.diffs.summarise(CLINIC / "clinic.csv", "part", **{"domain": "ward", "response": "score"} | terms)
    assert not Path("part").exists()


def test_a_thin_level_of_a_factor_with_slopes_cannot_be_read_and_is_predicted_as_well():
    whole = panel([7] * 200 + [8, 9, 20] * 30).assign(z=lambda t: t["z"] - 20, site=lambda t: t.index % 11)
    known, new = whole[whole["t"] >= 6], whole[whole["t"] < 6]

    def read_inputs(fit):
        """The level's Z'Z follows from its errors, and its effect lies along the covariance times its row."""
        factor = json.loads(fit.to_bytes())["factors"][0]
        prior = np.linalg.inv(factor["covariance"])
        products = np.linalg.inv(np.reshape(factor["errors"], (-1, 2, 2))) - prior
        duals = np.reshape(factor["effects"], (-1, 2)) @ prior + 1e-30
        truth = known.groupby("d")["z"].first()[list(map(int, factor["levels"]))].to_numpy()
        return [int((abs(each[:, 1] / each[:, 0] - truth) < 1e-3).sum()) for each in (products[:, 0], duals)]

    fit, bare = (
        hetra.diffs.fit(known, "y ~ x + z + (1 | site) + (z | d)", max_subgroups=1, keep_rows=keeps)
        for keeps in (False, True)
    )
    assert read_inputs(bare)[1] >= 200
    assert max(read_inputs(fit)) <= 3
    exact, stored = fit.predict(new), hetra.diffs.from_bytes(fit.to_bytes()).predict(new)
    errors = [((each["prediction"] - new["y"]) ** 2).mean() for each in (exact, stored)]
    assert errors[1] < 1.01 * errors[0]
    assert new["y"].between(stored["lower"], stored["upper"]).mean() > 0.92


def test_the_samples_of_each_version_keep_their_answers(cli):
    expected = json.loads((CLINIC / "answers.json").read_text())
    for name in ("clinic/timed.json", "clinic/wards.json", "diffs-4.json"):
        found = cli("diffs", "predict", SAMPLES / name, CLINIC / "later.csv")["predictions"]
        assert [[row[key] for key in ("prediction", "lower", "upper")] for row in found] == [
            pytest.approx(row, rel=1e-9) for row in expected[name]
        ]
    for name in ("clinic/sums.jsonl", "summaries-2.jsonl"):
        assert cli("diffs", "fit", SAMPLES / name, "--max-subgroups", 1)["log_likelihood"] == pytest.approx(
            expected["log_likelihood"], abs=1e-6
        )
