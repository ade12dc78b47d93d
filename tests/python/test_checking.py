"""Responses drawn from a fit, its residuals and intervals, and tests that allow for overdispersion."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import hetra

WARDS = pd.read_csv(Path(__file__).parent / "lme4/wards.csv")
pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")

# Each draws responses at a predictor, without hetra.
MODELS = {
    "gaussian": ({}, lambda random, eta, x: random.normal(eta)),
    "unequal noise": ({"dispersion": "~ x"}, lambda random, eta, x: random.normal(eta, np.exp(x / 2))),
    "poisson": ({"family": "poisson"}, lambda random, eta, x: random.poisson(np.exp(eta))),
    "negative binomial": (
        {"family": "negative-binomial"},
        lambda random, eta, x: random.negative_binomial(2, 2 / (2 + np.exp(eta))),
    ),
    "linear negative binomial": (
        {"family": "negative-binomial-linear"},
        lambda random, eta, x: random.negative_binomial(np.exp(eta) / 3, 1 / 4),
    ),
    "gamma": ({"family": "gamma"}, lambda random, eta, x: random.gamma(2, np.exp(eta) / 2)),
    "inflated": (
        {"family": "poisson", "zero": "~ x"},
        lambda random, eta, x: random.poisson(np.exp(eta)) * (random.logistic(size=x.size) > x - 1),
    ),
    "hurdle": (
        {"family": "poisson", "zero": "~ x", "hurdle": True},
        lambda random, eta, x: (
            stats.poisson.ppf(random.uniform(np.exp(-np.exp(eta)), 1), np.exp(eta))
            * (random.logistic(size=x.size) > x - 1)
        ),
    ),
    "ordinal": ({"family": "ordinal"}, lambda random, eta, x: np.digitize(random.logistic(2 * eta), [1, 3, 4, 6])),
}


def plain(formula, table=WARDS, **options):
    return hetra.diffs.fit(table, formula, max_subgroups=1, **options)


def drawn(name, domains=300, rows=12, seed=0):
    random = np.random.default_rng(seed)
    ids = np.repeat(np.arange(domains), rows)
    x = random.normal(size=ids.size)
    eta = 2 + 0.4 * x + 0.4 * random.normal(size=domains)[ids]
    return pd.DataFrame({"id": ids, "x": x, "y": MODELS[name][1](random, eta, x)})


def distance_from_uniform(fit, table):
    return stats.kstest(fit.residuals(table)["simulated"], "uniform").statistic


@pytest.mark.parametrize("name", MODELS)
def test_the_right_model_has_uniform_residuals_and_intervals_that_cover(name):
    table = drawn(name)
    fitted, later = table[table.index % 12 < 9], table[table.index % 12 >= 9]
    fit = plain("y ~ x + (1 | id)", fitted, **MODELS[name][0])
    assert distance_from_uniform(fit, fitted) < 0.025
    assert np.mean(fit.residuals(later, replicates=0)["pearson"] ** 2) == pytest.approx(1.1, abs=0.25)
    # An interval of whole numbers covers more than its level, and its inside less.
    for rows in (later, drawn(name, seed=1).eval("id = id + 1000")):
        found = fit.predict(rows)
        assert rows["y"].between(found["lower"], found["upper"]).mean() > 0.935
        assert rows["y"].between(found["lower"], found["upper"], inclusive="neither").mean() < 0.965


@pytest.mark.parametrize(
    ("name", "family"), [("negative binomial", "poisson"), ("inflated", "poisson"), ("gamma", "gaussian")]
)
def test_a_wrong_model_shows_in_the_simulated_residuals(name, family):
    table = drawn(name)
    assert distance_from_uniform(plain("y ~ x + (1 | id)", table, family=family), table) > 0.06


@pytest.mark.parametrize("name", ["negative binomial", "gamma", "inflated", "hurdle"])
def test_calibration_rows_place_a_new_domain_as_the_fit_would(name):
    table = drawn(name, domains=60)
    fit = plain("y ~ x + (1 | id)", table, **MODELS[name][0])
    renamed = table.eval("id = id + 1000")
    placed = fit.predict(renamed, calibrate=renamed)["prediction"]
    assert list(placed) == pytest.approx(list(fit.predict(table)["prediction"]), rel=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_responses_with_the_fitted_effects_have_the_predicted_means_and_variances(name):
    table = drawn(name, domains=20)
    fit = plain("y ~ x + (1 | id)", table, **MODELS[name][0])
    found = fit.residuals(table, replicates=0)
    deviations = found["residual"] / found["pearson"]
    responses = fit.simulate(table, replicates=1000, effects="fitted").astype(float)
    standard = responses.sub(found["prediction"], axis=0).div(deviations, axis=0).to_numpy()
    assert abs(standard.mean(axis=1)).max() < 4.5 / np.sqrt(1000)
    assert np.mean(standard**2) == pytest.approx(1, abs=0.02)


def test_new_responses_have_the_covariance_of_the_model():
    rows = WARDS[WARDS["id"] <= 3]
    same = {name: np.equal.outer(*[rows[name].to_numpy()] * 2) for name in ("id", "rater")}
    slopes = np.column_stack([np.ones(len(rows)), rows["x"]])
    crossed = plain("y ~ x + (x | id) + (1 | rater)", weights="w")
    serial = plain("y ~ x", domain="id", time="visit", errors="ar1")
    visits = plain("y ~ x", domain="id", time="visit", errors="unstructured")
    gaps = abs(np.subtract.outer(*[rows["visit"].to_numpy()] * 2))
    expected = {
        crossed: same["id"] * (slopes @ crossed.effect_covariance.to_numpy() @ slopes.T)
        + same["rater"] * crossed.details["other_effects"][0]["variance"]
        + np.diag(crossed.noise_variance / rows["w"]),
        serial: same["id"] * serial.noise_variance * serial.details["autocorrelation"] ** gaps,
        visits: same["id"] * visits.visit_covariance.to_numpy()[np.ix_(rows["visit"] - 1, rows["visit"] - 1)],
    }
    for fit, covariance in expected.items():
        scales = np.sqrt(np.outer(*[np.diag(covariance)] * 2))
        assert np.cov(fit.simulate(rows, replicates=10_000)) / scales == pytest.approx(covariance / scales, abs=0.05)


def test_each_domain_stays_in_its_subgroup():
    table = drawn("gaussian", domains=200).eval("y = y + 6 * (id % 2)")
    fit = hetra.diffs.fit(table, "y ~ x + (1 | id)")
    means = fit.simulate(table, replicates=20).mean(axis=1).groupby(table["id"] % 2).mean()
    assert list(means) == pytest.approx(list(table["y"].groupby(table["id"] % 2).mean()), abs=0.05)
    assert distance_from_uniform(fit, table) < 0.03


def test_responses_come_in_the_form_that_was_fitted():
    table = WARDS.assign(word=np.array(["no", "yes"])[WARDS["yes"]], share=WARDS["hits"] / WARDS["size"])
    table.loc[0, "x"] = np.nan
    words = plain("word ~ x + (1 | id)", table, family="binomial").simulate(table.drop(columns="word"))["sim_1"]
    assert (list(words.isna()[:2]), set(words.dropna())) == ([True, False], {"no", "yes"})
    counts = plain("cbind(hits, size - hits) ~ x + (1 | id)", table, family="binomial").simulate(table)
    shares = plain("share ~ x + (1 | id)", table, family="binomial", weights="size").simulate(table)
    pd.testing.assert_frame_equal(counts, shares.mul(table["size"], axis=0))


def test_a_seed_repeats_whatever_the_threads_and_the_number_of_replicates():
    fit = plain("count ~ x + (1 | id)", family="negative-binomial")
    few = fit.simulate(WARDS, replicates=2, seed=3, context=hetra.Context(threads=1))
    many = fit.simulate(WARDS, replicates=5, seed=3, context=hetra.Context(threads=3))
    pd.testing.assert_frame_equal(few, many.iloc[:, :2])
    assert not few.equals(fit.simulate(WARDS, replicates=2, seed=4))


def test_the_commands_write_what_python_gives(cli):
    WARDS.to_csv("wards.csv", index=False)
    model = ["--formula", "sparse ~ x + (1 | id)", "--family", "poisson", "--zero", "~ x"]
    assert cli("diffs", "fit", "wards.csv", *model, "-o", "model.json", "--report", "fit.html")["converged"]
    assert all(words in Path("fit.html").read_text() for words in ("Pearson", "Simulated residual"))
    stored = hetra.diffs.load("model.json")
    for job in ("residuals", "simulate"):
        assert cli("diffs", job, "model.json", "wards.csv", "--replicates", 3, "-o", "out.csv")["rows"] == len(WARDS)
        expected = getattr(stored, job)(WARDS, replicates=3)
        pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected, check_dtype=False)
    WARDS.drop(columns="sparse").to_csv("inputs.csv", index=False)
    assert "sparse" in cli("diffs", "residuals", "model.json", "inputs.csv")


def test_the_plots_show_the_residuals():
    fit = plain("count ~ x + (1 | id)", family="poisson")
    found = fit.residuals(WARDS)
    for kind, column in (("residuals", "pearson"), ("simulated", "simulated")):
        points = fit.plot(kind).axes[0].collections[0].get_offsets()
        assert sorted(points[:, 1]) == pytest.approx(sorted(found[column]))


def test_without_effects_an_even_excess_gives_the_errors_of_quasi_likelihood():
    random = np.random.default_rng(0)
    x = random.normal(size=4000)
    table = pd.DataFrame({"x": x, "y": MODELS["linear negative binomial"][1](random, 2 + 0.4 * x, x)})
    fit = plain("y ~ x", table, family="poisson")
    means = fit.predict(table)["prediction"]
    dispersion = np.sum((table["y"] - means) ** 2 / means) / (len(table) - 2)
    terms = fit.coefficients
    assert fit.details["dispersion"] == pytest.approx(dispersion, rel=1e-3)
    assert list(terms["adjusted_std_error"]) == pytest.approx(list(terms["std_error"] * np.sqrt(dispersion)), rel=0.05)
    assert any("negative-binomial" in note for note in fit.notes)
    assert "adjusted_std_error" not in plain("y ~ x + (1 | id)", drawn("poisson"), family="poisson").coefficients


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_overdispersed_fits_keep_the_level_of_their_tests(family):
    random = np.random.default_rng(0)
    ids = np.repeat(np.arange(40), 10)
    adjusted, naive = [], []
    for _ in range(300):
        x = random.normal(size=400)
        eta = 0.5 * random.normal(size=40)[ids] + 0.7 * random.normal(size=400)
        y = random.poisson(np.exp(2 + eta)) if family == "poisson" else random.binomial(40, special.expit(eta))
        response = "y" if family == "poisson" else "cbind(y, 40 - y)"
        fit = plain(f"{response} ~ x + (1 | id)", {"id": ids, "x": x, "y": y}, family=family)
        adjusted.append(fit.details["tests"][0]["p_value"] < 0.05)
        naive.append(abs(fit.global_.loc["x", "estimate"] / fit.global_.loc["x", "std_error"]) > 1.96)
    # Chance moves a share of 300 by 0.013.
    assert 0.015 < np.mean(adjusted) < 0.085
    assert np.mean(naive) > 0.25


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hurdle", (4.476956792, 0, 25)),
        ("ordinal", (2.591738954, 1, 4)),
        ("visits", (0.637024063, -2.992068, 4.266116)),
    ],
)
def test_stored_samples_keep_their_predictions(name, expected):
    stored = hetra.diffs.load(Path(__file__).parents[1] / f"formats/diffs-4-{name}.json")
    first = stored.predict(WARDS).iloc[0]
    assert list(first[["prediction", "lower", "upper"]]) == pytest.approx(expected, abs=1e-6)
