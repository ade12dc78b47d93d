"""Tests, means and formulas are those of R. lme4/inference.R made the table, and recorded the values."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hetra

FOLDER = Path(__file__).parent / "lme4"
TRIAL = FOLDER / "trial.csv"
R = json.loads((FOLDER / "inference.json").read_text())
MAIN = next(iter(R["inference"]))
SMALLER = MAIN.replace("*", "+")
ESTIMATE = ["estimate", "std_error", "df", "lower", "upper"]

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")


def plain(formula, table=TRIAL, **options):
    return hetra.diffs.fit(table, formula, max_subgroups=1, **options)


def in_order(rows):
    """By their first entries, since R names and orders the terms otherwise."""
    return np.array(sorted(np.asarray(rows, float).tolist()))


@pytest.mark.parametrize("formula", R["inference"])
def test_degrees_of_freedom_and_tests_are_lmertests(formula):
    known = R["inference"][formula]
    for kind in ("iii", "ii"):
        fit = plain(formula, tests=kind)
        found = fit.tests[["f_value", "df", "denominator_df", "p_value"]]
        assert in_order(found) == pytest.approx(in_order(list(known[kind].values())), rel=2e-3, abs=1e-6)
    coefficients = fit.coefficients.dropna()[["estimate", "std_error", "df"]]
    assert in_order(coefficients) == pytest.approx(in_order(known["coefficients"]), rel=1e-3)


@pytest.mark.parametrize("kind", ["iii", "ii"])
def test_no_test_depends_on_the_order_of_levels(kind):
    expected = plain(MAIN, tests=kind).tests
    found = plain(MAIN, tests=kind, levels={"arm": ["placebo", "high"], "phase": "c"}).tests
    pd.testing.assert_series_equal(found["f_value"], expected["f_value"], rtol=1e-4)


def test_counts_have_the_chi_square_tests_of_car():
    fit = plain("k ~ arm * phase + (1 | id)", family="poisson", tests="ii")
    assert fit.tests[["chi_square", "df", "p_value"]].to_numpy() == pytest.approx(np.array(R["counts"]), rel=0.01)


@pytest.mark.parametrize("formula", R["formulas"])
def test_a_formula_means_what_it_means_in_r(formula):
    known, table = R["formulas"][formula], pd.read_csv(TRIAL)
    for fit in (plain(formula), plain(formula, table)):
        assert fit.log_likelihood == pytest.approx(known["log_likelihood"], abs=1e-4)
        assert sorted(fit.coefficients["estimate"]) == pytest.approx(sorted(known["estimates"]), rel=1e-4, abs=1e-5)
        stored = hetra.diffs.from_bytes(fit.to_bytes())
        assert list(stored.predict(table[:3])["prediction"]) == pytest.approx(known["first"], rel=1e-5)


def test_a_frame_declares_the_reference_and_the_success():
    table = pd.read_csv(TRIAL).assign(any=lambda rows: np.where(rows["k"] > 1, "yes", "no"))
    usual = plain("any ~ arm + (1 | id)", table, family="binomial").global_["estimate"]
    declared = table.astype(
        {"any": pd.CategoricalDtype(["yes", "no"]), "arm": pd.CategoricalDtype(["placebo", "drug", "high"])}
    )
    found = plain("any ~ arm + (1 | id)", declared, family="binomial").global_["estimate"]
    assert list(found.index) == ["arm[drug]", "arm[high]"]
    assert found["arm[drug]"] == pytest.approx(usual["arm[placebo]"], abs=1e-3)
    with pytest.raises(hetra.DataError, match="'sham'"):
        plain("y ~ arm + (1 | id)", levels={"arm": ["sham"]})


def test_the_coefficients_covariance_is_lme4s():
    found = plain(MAIN).coefficient_covariance
    order = ["(Intercept)", *found.index.drop("(Intercept)")]
    assert found.loc[order, order].to_numpy() == pytest.approx(np.array(R["covariance"]), rel=1e-3, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("pairs", {"by": "arm", "contrasts": "pairs"}),
        ("cells", {"by": ["arm", "phase"], "at": {"x": 9}, "contrasts": "reference"}),
        ("counts", {"by": "arm", "contrasts": "pairs", "adjust": "none"}),
    ],
)
def test_means_are_those_of_emmeans(name, options):
    fit = plain("k ~ arm * phase + (1 | id)", family="poisson") if name == "counts" else plain(MAIN)
    found = hetra.diffs.from_bytes(fit.to_bytes()).means(**options)
    means, contrasts = (np.array(R["means"][name][key], float) for key in ("means", "contrasts"))
    tolerance = {"rel": 5e-3, "abs": 2e-3}
    assert found.means[ESTIMATE].to_numpy() == pytest.approx(means, **tolerance)
    assert found.contrasts.to_numpy() == pytest.approx(np.delete(contrasts, 5, axis=1), **tolerance)
    drawn = found.plot().axes[0].containers[0][0].get_ydata()
    assert list(drawn) == pytest.approx(list(means[:3, 0]), **tolerance)


def test_the_command_line_has_the_same_means_and_the_ratio_test_of_anova(cli):
    for name, formula in [("large.json", MAIN), ("small.json", SMALLER)]:
        cli("diffs", "fit", TRIAL, "--formula", formula, "-o", name)
    found = cli("diffs", "means", "large.json", "--by", "ARM", "--contrasts", "pairs")
    assert [mean["levels"] for mean in found["means"]] == [{"arm": arm} for arm in ("drug", "high", "placebo")]
    assert found["contrasts"][0]["contrast"] == "drug - high"
    assert [each["p_value"] for each in found["contrasts"]] == pytest.approx(
        [row[-1] for row in R["means"]["pairs"]["contrasts"]], abs=1e-3
    )
    assert list(cli("diffs", "compare", "small.json", "large.json").values()) == pytest.approx(R["ratio"], rel=1e-3)
    assert hetra.diffs.likelihood_ratio_test(plain(SMALLER), plain(MAIN)) == pytest.approx(R["ratio"], rel=1e-3)


def test_the_stored_sample_still_gives_its_means_and_its_comparison():
    stored = hetra.diffs.load(FOLDER.parents[1] / "formats/diffs-4-means.json")
    assert stored.means("arm").means.to_numpy() == pytest.approx(np.array(R["means"]["pairs"]["means"]), rel=5e-3)
    assert hetra.diffs.likelihood_ratio_test(plain(SMALLER), stored) == pytest.approx(R["ratio"], rel=1e-3)


def test_fits_of_different_rows_are_not_compared():
    table = pd.read_csv(TRIAL).dropna()
    with pytest.raises(hetra.InvalidArgument, match="differ in their rows"):
        hetra.diffs.likelihood_ratio_test(plain("y ~ arm + (1 | id)"), plain("y ~ arm + x + (1 | id)"))
    for other in (table[1:], table[:-1].assign(x=table["x"][1:].to_numpy())):
        with pytest.raises(hetra.InvalidArgument, match="differ in their rows"):
            hetra.diffs.likelihood_ratio_test(plain("y ~ x + (1 | id)", table[:-1]), plain(MAIN, other))


def test_an_empty_cell_has_no_mean_and_no_prediction():
    table = pd.read_csv(TRIAL).dropna()
    is_empty = (table["arm"] == "high") & (table["phase"] == "b")
    for levels in (None, {"arm": "high", "phase": "b"}):
        fit = plain("y ~ x + arm * phase + (1 | id)", table[~is_empty], levels=levels)
        predicted = fit.predict(table)
        assert predicted["prediction"].isna().equals(is_empty)
        assert "not_estimable" in predicted.attrs["note_kinds"]
        assert fit.means("arm").means["estimate"].isna().to_dict() == {"drug": False, "high": True, "placebo": False}


def test_a_variance_that_is_not_identified_has_no_number():
    with pytest.raises(hetra.DataError, match="do not identify"):
        plain("y ~ site + (1 | id) + (1 | site)")
    variances = plain("y ~ x + (1 | id) + (1 | id:visit)").variances["estimate"]
    assert variances.isna().tolist() == [False, True, True]


@pytest.mark.parametrize("options", [{"formula": "y ~ 0 + x + (0 + x | id)"}, {"intercept": "none"}])
def test_a_constant_response_is_refused_without_an_intercept_too(options):
    columns = {} if "formula" in options else {"domain": "id", "response": "y", "varying": "x"}
    with pytest.raises(hetra.DataError, match="constant"):
        hetra.diffs.fit(pd.read_csv(TRIAL).assign(y=2.5), **options, **columns)


def test_a_balanced_design_has_the_exact_interval_of_its_noise_and_the_others_cover():
    random = np.random.default_rng(1)
    group = np.repeat(np.arange(15), 4)
    covered = 0
    for _ in range(200):
        table = pd.DataFrame({"g": group, "y": random.normal(0, 2, 15)[group] + random.normal(size=60)})
        between, noise = plain("y ~ 1 | g", table).variances.to_numpy()
        assert noise[1:] == pytest.approx(45 * noise[0] / stats.chi2.ppf([0.975, 0.025], 45), rel=1e-3)
        covered += between[1] < 4 < between[2]
    assert 180 <= covered <= 198


@pytest.mark.parametrize("sizes", [[10] * 8, [10] * 100, [200] * 5 + [2] * 200])
@pytest.mark.parametrize("deviation", [0, 0.15])
def test_the_interval_of_a_variance_at_or_near_zero_covers_it(sizes, deviation):
    random = np.random.default_rng(2)
    group = np.repeat(np.arange(len(sizes)), sizes)
    found = []
    for _ in range(200):
        y = deviation * random.normal(size=len(sizes))[group] + random.normal(size=len(group))
        found.append(plain("y ~ 1 | g", pd.DataFrame({"g": group, "y": y})).variances.iloc[0])
    found = pd.DataFrame(found)
    assert found["lower"].count() > 50
    # Each side may miss 5 of 200, and chance adds up to 7.
    assert (found["lower"] > deviation**2).sum() <= 12
    assert (found["upper"] < deviation**2).sum() <= 12
    assert found["upper"].max() < 4


def test_evenly_spaced_rows_can_have_nlmes_negative_correlation():
    table = pd.read_csv(TRIAL).dropna()
    for scale in (1, 7):
        timed = table.assign(day=scale * table["visit"])
        fit = plain("y ~ x + visit + (visit | id)", timed, time="day", errors="ar1")
        assert fit.log_likelihood == pytest.approx(R["serial"]["log_likelihood"], abs=1e-3)
        assert fit.autocorrelation == pytest.approx(R["serial"]["correlation"], abs=1e-3)
    # A last row above its line sends the next forecast below.
    last = timed[timed["visit"] == 6]
    stored = hetra.diffs.from_bytes(fit.to_bytes())
    residual, carried = (
        one - stored.predict(last.assign(day=1e6))["prediction"]
        for one in (last["y"], stored.predict(last.assign(day=49))["prediction"])
    )
    assert list(carried) == pytest.approx(list(fit.autocorrelation * residual), abs=1e-3)
    uneven = table.assign(day=table["visit"] + np.random.default_rng(0).uniform(0, 0.5, len(table)))
    assert plain("y ~ x + visit + (visit | id)", uneven, time="day").autocorrelation == 0


@pytest.mark.parametrize("formula", ["y ~ x + t + (t | d)", "y ~ x + t + (1 | d)", "y ~ x + t + (1 | d) + (1 | rater)"])
@pytest.mark.parametrize("wanders", [False, True])
def test_forecasts_without_a_time_are_widened_only_where_they_would_miss(formula, wanders):
    random = np.random.default_rng(2)
    domain, t = np.indices((300, 25)).reshape(2, -1)
    noise = random.normal(size=(300, 25))
    table = pd.DataFrame({"d": domain, "t": t, "x": random.normal(size=7500), "rater": random.integers(9, size=7500)})
    table["y"] = table["x"] + random.normal(size=300)[domain] + (noise.cumsum(1) if wanders else noise).ravel()
    fit = plain(formula, table[t < 20].sample(frac=1, random_state=0))
    assert fit.details.get("forecast_term") == ("t" if wanders else None)
    found = hetra.diffs.from_bytes(fit.to_bytes()).predict(table)
    is_covered = table["y"].between(found["lower"], found["upper"])
    assert 0.9 < is_covered[t >= 20].mean() < 0.99
    assert is_covered[t < 20].mean() < 0.975


def test_counts_are_told_from_ratings():
    table = pd.read_csv(TRIAL)
    assert "discrete_response" in plain("k ~ arm + (1 | id)").note_kinds
    for low, high in [(1, 5), (1, 7), (0, 10)]:
        ratings = table.assign(k=np.random.default_rng(0).binomial(high - low, 0.6, len(table)) + low)
        ratings.loc[:1, "k"] = [low, high]
        assert "discrete_response" not in plain("k ~ arm + (1 | id)", ratings).note_kinds


def test_huge_counts_have_the_errors_of_their_logarithms():
    table = pd.read_csv(TRIAL).dropna().assign(k=lambda rows: np.exp(12 + rows["y"] / 4).round())
    found = plain("k ~ x + (1 | id) + (1 | id:visit)", table, family="poisson").coefficients
    expected = plain("log(k) ~ x + (1 | id)", table, likelihood="ml").coefficients
    assert list(found["std_error"]) == pytest.approx(list(expected["std_error"]), rel=0.02)
