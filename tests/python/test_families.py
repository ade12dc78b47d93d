"""Fits that keep their rows: properties that no other program is needed for, and subgroups on top."""

import json
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from scipy import stats

import hetra
from hetra.diffs import fit

sys.path.insert(0, str(ROOT / "experiments"))
from families import NOTHING, RESPONSES, SUBGROUPS, Setting, misassigned

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
FAMILIES = ["gaussian", "binomial", "poisson"]
NESTED = "y ~ x + t + (t | d) + (1 | school)"


def simulated(family, seed=0, rows=12, domains=150):
    return Setting(family, rows, ((0.3, 0.5),), 0.6, domains, school_deviation=0.5).simulate(seed)[0]


def plain(table, formula=NESTED, **options):
    return fit(table, formula, max_subgroups=1, **options)


def estimates(found):
    return found.coefficients.droplevel(0)[["estimate", "std_error"]]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("likelihood", ["reml", "ml"])
def test_the_likelihood_and_the_effects_are_those_of_the_dense_normal_model(seed, likelihood):
    rng = np.random.default_rng(seed)
    sizes = rng.permutation([5, 9, 40])
    table = pd.DataFrame({name: rng.integers(size, size=160) for name, size in zip("abc", sizes, strict=True)})
    table[["x", "w"]] = rng.uniform(0.3, 3, (160, 2))
    table["y"] = rng.normal(size=160) + sum(rng.normal(size=40)[table[name]] for name in "abc")
    found = plain(table, "y ~ x + (x | a) + (1 | b) + (1 | c)", weights="w", likelihood=likelihood)

    x = np.column_stack([np.ones(160), table["x"]])
    same = {name: np.equal.outer(*[table[name].to_numpy()] * 2) for name in "abc"}
    parts = {name: same[name] * variance for name, variance in found.other_effects["variance"].items()}
    covariance = np.diag(found.noise_variance / table["w"]) + sum(parts.values())
    covariance += same["a"] * (x @ found.effect_covariance.to_numpy() @ x.T)
    information = x.T @ np.linalg.solve(covariance, x)
    beta = np.linalg.solve(information, x.T @ np.linalg.solve(covariance, table["y"]))
    expected = stats.multivariate_normal.logpdf(table["y"], x @ beta, covariance)
    if likelihood == "reml":
        expected += np.log(2 * np.pi) - np.linalg.slogdet(information)[1] / 2
    assert found.log_likelihood == pytest.approx(expected, abs=1e-6)
    assert estimates(found).to_numpy().T == pytest.approx(np.array([beta, np.diag(np.linalg.inv(information)) ** 0.5]))
    effects = parts["b"] @ np.linalg.solve(covariance, table["y"] - x @ beta)
    assert found.level_effects["b"][table["b"].astype(str)].to_numpy() == pytest.approx(effects, abs=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_neither_order_nor_units_nor_threads_matter(family):
    table = simulated(family)
    first = plain(table, family=family, context=hetra.Context(threads=1))
    assert plain(table, family=family, context=hetra.Context(threads=3)).log_likelihood == first.log_likelihood
    moved = table.sample(frac=1, random_state=1).assign(x=lambda t: 1e5 * t["x"], t=lambda t: t["t"] + 2020)
    second = plain(moved, family=family)
    assert second.converged
    found, expected = second.predict(moved).sort_index().iloc[:, :3], first.predict(table).iloc[:, :3]
    is_off = ~np.isclose(found, expected, rtol=1e-3, atol=1e-4)
    # A count's bounds are whole numbers, so one that lies on an edge may move by 1.
    assert is_off.sum() <= (family == "poisson")
    assert np.abs(found - expected).to_numpy()[is_off].tolist() in ([], [1])


def test_a_binomial_response_means_the_same_in_each_spelling():
    table = simulated("binomial").assign(x=lambda t: t["x"] > 0, t=lambda t: t["t"].round())
    rows = plain(table, family="binomial")
    counted = table.groupby(["d", "school", "x", "t"])["y"].agg(yes="sum", n="size", y="mean").reset_index()
    words = plain(table.assign(y=np.where(table["y"], "sick", "healthy")), family="binomial")
    assert words.note_kinds == ["assumed_success"]
    for other in (
        words,
        plain(counted, NESTED.replace("y ~", "cbind(yes, n - yes) ~"), family="binomial"),
        plain(counted, family="binomial", weights="n"),
    ):
        assert estimates(other).to_numpy() == pytest.approx(estimates(rows).to_numpy(), rel=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_sparse_terms_give_what_dense_ones_give(family):
    table = simulated(family, rows=30).assign(k=lambda t: [f"k{i % 41}" for i in range(len(t))])
    table["twin"] = (table["k"] == "k7") * 2.0
    dummies = pd.get_dummies(table["k"], dtype=float).drop(columns="k0")
    sparse = plain(table, NESTED.replace("x", "k + twin + x"), family=family)
    dense = plain(table.join(dummies), NESTED.replace("x", " + ".join([*dummies, "x"])), family=family)
    assert sparse.details["dropped_terms"] == ["twin"]
    assert sparse.log_likelihood == pytest.approx(dense.log_likelihood, abs=1e-6)
    renamed = estimates(sparse).rename(lambda term: term.removeprefix("k[").removesuffix("]"))
    assert renamed.loc[estimates(dense).index].to_numpy() == pytest.approx(estimates(dense).to_numpy(), abs=2e-4)
    assert sparse.predict(table)["prediction"].to_numpy() == pytest.approx(
        dense.predict(table.join(dummies))["prediction"].to_numpy(), rel=1e-3, abs=1e-4
    )
    assert sparse.tests.loc["k", "df"] == 40
    assert sparse.tests.loc["k", "p_value"] > 0.001


def test_column_options_store_a_large_category_sparsely_with_the_same_result():
    table = simulated("gaussian", domains=400).assign(k=lambda t: [f"k{i % 97}" for i in range(len(t))])
    roles = {"domain": "d", "response": "y", "global_": ["k", "x"], "varying": ["t"], "max_subgroups": 1}
    sparse = fit(table, **roles)
    # Files of sums are always dense.
    hetra.diffs.summarise(table, "part", min_rows=1, **{k: v for k, v in roles.items() if k != "max_subgroups"})
    dense = fit("part", max_subgroups=1)
    # Both hold the covariances of all coefficients, for marginal means.
    widths = [len(json.loads(each.to_bytes())["domains"][0]["products"]) for each in (sparse, dense)]
    assert widths == [2 * 4, 2 * (4 + 96)]
    assert sparse.details["covariance"] == dense.details["covariance"]
    assert (sparse.log_likelihood, sparse.bic) == pytest.approx((dense.log_likelihood, dense.bic), abs=1e-5)
    pd.testing.assert_frame_equal(estimates(sparse), estimates(dense), atol=1e-5)
    assert sparse.tests["chi_square"].tolist() == pytest.approx(dense.tests["chi_square"].tolist(), rel=1e-4)


def test_twenty_thousand_nested_levels_need_no_dense_block():
    rng = np.random.default_rng(0)
    child = np.repeat(np.arange(40_000), 2)
    y = rng.normal(0, 2, 20_000)[child // 2] + rng.normal(size=40_000)[child] + rng.normal(size=child.size)
    found = plain(pd.DataFrame({"y": y, "school": child // 2, "child": child % 2}), "y ~ 1 + (1 | school/child)")
    assert found.other_effects.loc["school"].tolist() == pytest.approx([20_000, 4], rel=0.04)
    assert found.domains.index[1] == "1:0"


@pytest.mark.parametrize("family", FAMILIES)
def test_calibration_places_a_domain_where_the_fit_did(family):
    table = simulated(family)
    found = plain(table, family=family)
    twins = table.assign(d=table["d"] + 1000)
    assert found.predict(twins, calibrate=twins)["prediction"].to_numpy() == pytest.approx(
        found.predict(table)["prediction"].to_numpy(), abs=1e-6
    )
    assert found.residuals(table).eval("prediction + residual").to_numpy() == pytest.approx(table["y"].to_numpy())


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_intervals_cover_new_rows_of_known_and_new_schools(family):
    table = simulated(family, domains=1500)
    table["y"] = np.random.default_rng(1).poisson(np.exp(table["rest"] + 2)) if family == "poisson" else table["y"]
    is_new, is_held = table["school"] % 2 == 0, table.index % 4 == 0
    found = plain(table[~is_new & ~is_held], NESTED, family=family)
    for rows in (table[is_new], table[~is_new & is_held]):
        predicted = found.predict(rows)
        # A count can lie on a bound, so 95% falls between the shares with and without the bounds.
        assert rows["y"].between(predicted["lower"], predicted["upper"]).mean() > 0.93
        assert rows["y"].between(predicted["lower"], predicted["upper"], inclusive="neither").mean() < 0.97
    assert "new_levels" in found.predict(table[is_new]).attrs["note_kinds"]


def test_a_counts_interval_is_that_of_poisson_where_its_mean_is_known():
    table = pd.DataFrame({"d": np.arange(40_000) % 10, "y": np.tile([[1], [3]], 20_000).ravel(), "e": 2.0})
    found = plain(table, "y ~ offset(log(e)) + (1 | d)", family="poisson")
    means = np.array([0.01, 0.5, 2, 7, 30])
    predicted = found.predict(pd.DataFrame({"d": 0, "e": means}))
    assert predicted["prediction"].tolist() == pytest.approx(means)
    assert predicted["lower"].tolist() == stats.poisson.ppf(0.025, means).tolist()
    assert predicted["upper"].tolist() == pytest.approx(np.maximum(means, stats.poisson.ppf(0.975, means)))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize(("empty", "named"), [("c", "for 'k[c]'."), ("a", "for '(Intercept)', 'k[b]', 'k[c]'.")])
def test_separation_is_named_and_leaves_the_other_estimates(family, empty, named):
    table = simulated(family).assign(k=lambda t: np.resize(list("abcab"), len(t)))
    table.loc[table["k"] == empty, "y"] = 0
    formula = NESTED.replace("x", "x + k")
    found = plain(table, formula, family=family)
    assert not found.converged
    assert named in found.notes[found.note_kinds.index("separation")]
    rest = plain(table[table["k"] != empty], formula, family=family)
    assert found.global_.loc["x", "estimate"] == pytest.approx(rest.global_.loc["x", "estimate"], rel=1e-3)
    assert "separation" not in rest.note_kinds


def test_complete_separation_is_named():
    table = simulated("binomial").assign(y=lambda t: t["x"] > 0)
    found = fit(table, NESTED, family="binomial")
    assert "'x'" in found.notes[found.note_kinds.index("separation")]


def test_without_quadrature_wide_effects_on_few_rows_get_a_warning():
    table = Setting("binomial", 3, ((-3, 0.5),), 2, 500).simulate(0)[0]
    # The default integrates over these effects, and test_distributions.py checks that it needs no warning.
    assert "poor_approximation" in plain(table, "y ~ t + (t | d)", family="binomial", quadrature=1).note_kinds


@pytest.mark.parametrize("setting", [SUBGROUPS[k] for k in (1, 3, 5, 7)], ids=str)
def test_subgroups_are_found_as_well_as_the_oracle_finds_them(setting):
    table, truth = setting.simulate(20)
    found = setting.fit(table)
    assert len(found.subgroups) == 3
    # One table of 600 domains is worth about a point, and the oracle also knows the schools' effects.
    assert misassigned(found.domains["subgroup"].to_numpy(), truth) < misassigned(setting.oracle(table), truth) + 1.5
    assert np.sort(found.subgroups["t"]) == pytest.approx(np.sort(np.array(setting.centres)[:, 1]), abs=0.15)
    assert found.search.set_index("subgroups")["bic"].idxmin() == 3
    copy = pickle.loads(pickle.dumps(found))
    pd.testing.assert_frame_equal(copy.predict(table[:50]), found.predict(table[:50]))


@pytest.mark.parametrize("setting", [NOTHING[k] for k in (1, 6, 9, 14)], ids=str)
def test_one_population_has_no_subgroups(setting):
    table = setting.simulate(20)[0]
    found = setting.fit(table)
    assert len(found.subgroups) == 1
    assert found.log_likelihood > plain(table, "y ~ x + t + (t | d)", family=setting.response).log_likelihood - 1e-6


@pytest.mark.parametrize(("response", "mean", "deviation"), [("inflated", 4, 2), ("gamma", 0, 2.2)])
def test_responses_that_span_many_powers_of_ten_are_fitted(response, mean, deviation):
    setting = Setting(response, 4, ((mean, 0.5),), deviation, domains=150)
    for seed in range(3):
        found = plain(setting.simulate(seed)[0], "y ~ x + t + (t | d)", **RESPONSES[response].options)
        estimate, error = found.coefficients.loc["all"].loc["x", ["estimate", "std_error"]]
        assert found.converged
        assert estimate == pytest.approx(0.5, abs=4 * error)


def test_given_subgroups_are_interactions():
    table = simulated("poisson").assign(half=lambda t: np.where(t["d"] % 2, "odd", "even"))
    given = fit(table, NESTED, family="poisson", subgroups="half")
    crossed = plain(table, "y ~ 0 + half/t + x + (t | d) + (1 | school)", family="poisson")
    assert given.log_likelihood == pytest.approx(crossed.log_likelihood, abs=1e-6)
    assert given.subgroups.loc["odd", "t"] == pytest.approx(crossed.global_.loc["half[odd]:t", "estimate"], abs=1e-5)
