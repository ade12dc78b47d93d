"""Families, links, zeros, quadrature and the noise's models. lme4/families.R made the table and R's values."""

import itertools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import hetra

FOLDER = Path(__file__).parent / "lme4"
WARDS = pd.read_csv(FOLDER / "wards.csv")
CASES = json.loads((FOLDER / "families.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")


def plain(formula, table=WARDS, **options):
    return hetra.diffs.fit(table, formula, max_subgroups=1, **options)


def assert_near(frame, known):
    """Estimates within a hundredth of their errors, and those within 1%."""
    found, known = frame[["estimate", "std_error"]].to_numpy(), np.array(known)
    assert found[:, 0] == pytest.approx(known[:, 0], abs=0.01 * known[:, 1].min())
    assert found[:, 1] == pytest.approx(known[:, 1], rel=0.01)


def in_rs_order(fit):
    terms = fit.coefficients.droplevel("subgroup").dropna(subset="std_error")
    return terms.loc[sorted(terms.index)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['formula']} {list(case['options'].values())}")
def test_a_fit_is_that_of_r(case):
    fit = plain(case["formula"], **case["options"], keep_rows="time" in case["options"])
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(case["log_likelihood"], abs=5e-4)
    assert_near(in_rs_order(fit), case["terms"])
    for part in {"zero", "thresholds"} & set(case):
        assert_near(fit.nuisance.loc[part], case[part])
    stored = hetra.diffs.from_bytes(fit.to_bytes())
    pd.testing.assert_frame_equal(stored.predict(WARDS).iloc[:, :1], fit.predict(WARDS).iloc[:, :1], rtol=1e-6)
    if "first" not in case:
        return
    assert fit.details["parameters"] == case["parameters"]
    assert list(stored.predict(WARDS[:4])["prediction"]) == pytest.approx(case["first"], rel=2e-3)
    assert_near(stored.means("arm").means, case["means"])
    if "log_dispersion" in case:
        # glmmTMB gives the gamma's shape.
        sign = -1 if case["options"]["family"] == "gamma" else 1
        assert list(sign * fit.nuisance.loc["log_dispersion", "estimate"]) == pytest.approx(
            case["log_dispersion"], abs=2e-3
        )
    if "pearson" in case:
        assert list(stored.residuals(WARDS[:4], replicates=0)["pearson"]) == pytest.approx(case["pearson"], abs=5e-3)


def exact_deviance(parameters, columns):
    """Of `yes` with an effect for each column, by a fixed rule of 21 nodes each."""
    q = len(columns)
    factor = np.zeros((q, q))
    factor[np.tril_indices(q)] = parameters[q:]
    nodes, weights = np.polynomial.hermite_e.hermegauss(21)
    grid = np.array(list(itertools.product(range(21), repeat=q)))
    eta = np.transpose(columns) @ (parameters[:q, None] + factor @ nodes[grid].T)
    own = pd.DataFrame(WARDS["hits"].to_numpy()[:, None] % 2 * eta - np.logaddexp(0, eta)).groupby(WARDS["id"].values)
    return -2 * special.logsumexp(own.sum(), b=(weights / weights.sum())[grid].prod(axis=1), axis=1).sum()


@pytest.mark.parametrize("terms", [["x"], ["x", "late"]])
def test_quadrature_over_several_effects_finds_the_exact_optimum(terms):
    table = WARDS.assign(late=WARDS["visit"] / 3 - 1, odd=WARDS["hits"] % 2)
    sums = " + ".join(terms)
    fit = plain(f"odd ~ {sums} + ({sums} | id)", table, family="binomial", quadrature=9)
    columns = [np.ones(len(table)), *(table[term] for term in terms)]
    factor = np.linalg.cholesky(fit.effect_covariance + 1e-12 * np.eye(len(columns)))
    found = np.array([*fit.subgroups.iloc[0, 1:], *factor[np.tril_indices(len(columns))]])
    assert exact_deviance(found, columns) == pytest.approx(-2 * fit.log_likelihood, abs=1e-3)
    assert optimize.approx_fprime(found, exact_deviance, 1e-6, columns) == pytest.approx(0, abs=0.02)


def test_quadrature_is_used_where_it_moves_an_estimate():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(np.arange(300), 5), "x": random.normal(size=1500)})
    wide = table.assign(
        y=random.random(1500) < special.expit(table["x"] - 2 + 4 * random.normal(size=300)[table["id"]])
    )
    auto, fine, laplace = (plain("y ~ x + (1 | id)", wide, family="binomial", quadrature=n) for n in ("auto", 61, 1))
    assert (auto.details["quadrature"] > 1, auto.note_kinds, laplace.note_kinds) == (True, [], ["poor_approximation"])
    errors = fine.coefficients["std_error"]
    assert (abs(auto.coefficients["estimate"] - fine.coefficients["estimate"]) < errors / 10).all()
    assert (abs(laplace.coefficients["estimate"] - fine.coefficients["estimate"]) > errors / 10).any()
    assert plain("count ~ x + (1 | id)", family="poisson").details["quadrature"] == 1
    with pytest.raises(hetra.InvalidArgument, match="needs one grouping factor"):
        plain("yes ~ x + (1 | id) + (1 | rater)", family="binomial", quadrature=5)


def test_without_a_bar_it_is_least_squares_and_can_be_compared():
    fit = hetra.diffs.fit(WARDS, "y ~ x")
    line = stats.linregress(WARDS["x"], WARDS["y"])
    assert list(fit.global_.loc["x"]) == pytest.approx([line.slope, line.stderr])
    assert list(fit.coefficients.loc[("all", "x"), ["p_value", "df"]]) == pytest.approx([line.pvalue, len(WARDS) - 2])
    assert fit.domains.empty
    assert json.loads(fit.to_bytes())["domains"] == []
    copy = pickle.loads(pickle.dumps(fit))
    assert list(copy.predict(WARDS[["x"]])["prediction"]) == pytest.approx(line.intercept + line.slope * WARDS["x"])
    exact = [plain(formula, likelihood="ml").log_likelihood for formula in ("y ~ x", "y ~ x + (1 | id)")]
    ratio = hetra.diffs.likelihood_ratio_test(fit, plain("y ~ x + (1 | id)"))
    assert (ratio.chi_square, ratio.df) == (pytest.approx(2 * (exact[1] - exact[0])), 1)


def test_poisson_lies_within_the_negative_binomial_and_no_hurdle_within_either():
    poisson, wider = (plain("count ~ x + (1 | id)", family=family) for family in ("poisson", "negative-binomial"))
    ratio = hetra.diffs.likelihood_ratio_test(poisson, wider)
    assert ratio.chi_square == pytest.approx(2 * (wider.log_likelihood - poisson.log_likelihood), abs=0.2)
    with pytest.raises(hetra.InvalidArgument, match="neither contains the other"):
        hetra.diffs.likelihood_ratio_test(poisson, plain("count ~ x + (1 | id)", family="poisson", hurdle=True))


def test_complete_visits_have_their_sample_covariance_and_the_t_test():
    random = np.random.default_rng(1)
    wide = random.normal(size=(24, 4)) @ random.normal(size=(4, 4))
    names = ["baseline", "week 2", "week 10", "end"]
    table = pd.DataFrame(wide, columns=names).assign(id=range(24), arm=["a", "b"] * 12)
    long = table.melt(["id", "arm"], var_name="visit", value_name="y").sample(frac=1, random_state=0)
    fit = plain("y ~ arm * visit", long, domain="id", time="visit", errors="unstructured", levels={"visit": names})
    pooled = table.groupby("arm")[names].cov().groupby(level=1, sort=False).mean()
    pd.testing.assert_frame_equal(fit.visit_covariance, pooled, rtol=1e-4)
    contrast = fit.means("arm", at={"visit": "end"}, contrasts="pairs").contrasts.iloc[0]
    expected = stats.ttest_ind(wide[::2, 3], wide[1::2, 3])
    assert [contrast["p_value"], contrast["df"]] == pytest.approx([expected.pvalue, 22], rel=2e-3)
    widths = fit.predict(long).eval("upper - lower").groupby(long["visit"]).mean()[names]
    assert list(widths) == pytest.approx(2 * 1.96 * np.sqrt(np.diag(pooled) * 13 / 12), rel=1e-3)


def test_a_variance_for_each_arm_gives_welchs_test():
    found = plain("y ~ arm", dispersion="~ arm").coefficients.loc[("all", "arm[placebo]")]
    expected = stats.ttest_ind(*(rows["y"] for _, rows in WARDS.groupby("arm")), equal_var=False)
    assert [found["p_value"], found["df"]] == pytest.approx([expected.pvalue, expected.df], rel=2e-3)


def test_an_ordinal_response_needs_an_order_and_predicts_each_category():
    words = ["poor", "fair", "good", "best"]
    table = WARDS.assign(grade=np.array(words)[WARDS["grade"] - 1])
    for unordered in (table, table.astype({"grade": "category"})):
        with pytest.raises(hetra.DataError, match="no known order; list all 4"):
            plain("grade ~ x + (1 | id)", unordered, family="ordinal")
    numbers = plain("grade ~ x + (1 | id)", family="ordinal")
    declared = table.astype({"grade": pd.CategoricalDtype(words, ordered=True)})
    for fit in (
        plain("grade ~ x + (1 | id)", table, family="ordinal", levels={"grade": words}),
        plain("grade ~ x + (1 | id)", declared, family="ordinal"),
    ):
        assert fit.log_likelihood == pytest.approx(numbers.log_likelihood)
    found = fit.predict(table)
    eta = fit.global_.loc["x", "estimate"] * table["x"] + fit.domains["(Intercept)"][table["id"].astype(str)].values
    below = special.expit(fit.nuisance.loc["thresholds", "estimate"].to_numpy() - eta.to_numpy()[:, None])
    chances = found[[f"p_{word}" for word in words]].to_numpy()
    assert chances.cumsum(axis=1)[:, :3] == pytest.approx(below, abs=1e-6)
    assert list(found["prediction"]) == pytest.approx(chances @ [1, 2, 3, 4])


def test_counts_without_excess_leave_the_dispersion_and_the_zeros_at_their_bounds():
    table = WARDS.assign(y=np.random.default_rng(2).binomial(6, 0.3, len(WARDS)))
    poisson = plain("y ~ x + (1 | id)", table, family="poisson")
    for options in ({"family": "negative-binomial"}, {"family": "negative-binomial-linear", "zero": "~ 1"}):
        fit = plain("y ~ x + (1 | id)", table, **options)
        assert fit.converged
        assert any("no bound on '(Intercept)' of the dispersion" in note for note in fit.notes)
        assert fit.log_likelihood == pytest.approx(poisson.log_likelihood, abs=1e-3)
        assert_near(fit.global_, poisson.global_)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ SSlogis(x, a, b, c) + (1 | id)", {}, "nonlinear models are not fitted"),
        ("y ~ f(x) ~ a | id", {}, "nonlinear models are not fitted"),
        ("y ~ x + exp(x + 0 | id)", {}, "spatial correlation is not fitted"),
        ("y ~ x + corARMA(visit)", {}, "ARMA noise is not fitted"),
        ("y ~ x + ar1(visit + 0 | id)", {}, "a bar takes no function such as ar1"),
        ("count ~ x", {"family": "poisson", "link": "probit"}, "its links are identity, log"),
        ("count ~ x", {"family": "poisson", "dispersion": "~ x"}, "its mean fixes a row's variance"),
        ("count ~ x", {"family": "poisson", "zero": "~ (1 | id)"}, "no random effect"),
        ("size ~ x", {"family": "poisson", "zero": "~ 1"}, "never 0"),
        ("y ~ x", {"zero": "~ 1"}, "extra zeros are for counts"),
        ("paid ~ x", {"family": "gamma"}, "a gamma response is positive"),
        ("y ~ x", {"dispersion": "~ 0 + x"}, "needs an intercept"),
        ("grade ~ 0 + x", {"family": "ordinal"}, "needs an intercept"),
        ("y ~ x", {"time": "visit"}, "to say whose noise is correlated"),
        ("y ~ x", {"subgroup_count": 2}, "has no subgroups"),
        ("y ~ x + (1 | id)", {"time": "visit", "errors": "unstructured"}, "a formula without a bar"),
        ("y ~ x", {"domain": "id", "time": "x", "errors": "unstructured"}, "takes at most"),
        ("y ~ x", {"domain": "rater", "time": "visit", "errors": "unstructured"}, "two rows at the visit"),
        ("yes ~ x + (1 | id)", {"family": "binomial", "quadrature": "many"}, "auto or a number"),
    ],
)
def test_what_is_not_fitted_is_named(formula, options, message):
    with pytest.raises(hetra.Error, match=message):
        hetra.diffs.fit(WARDS, formula, **options)
