"""The Krylov solver against the exact one, on tables that are large enough for its probes to leave noise."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import BUILD

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")

CROSSED = "~ x + (1 | a) + (1 | b)"


def crossed(rows=4000, levels=(500, 300), seed=0, skew=1):
    rng = np.random.default_rng(seed)
    a, b = ((count * rng.random(rows) ** skew).astype(int) for count in levels)
    return with_responses(rng, a, b)


def neighbourly(rows=5000):
    """As pupils in schools: nearly nested, so that the equations are badly conditioned."""
    rng = np.random.default_rng(1)
    a = rng.integers(1200, size=rows)
    return with_responses(rng, a, (a // 4 + (rng.random(rows) < 0.15) * rng.integers(-8, 8, size=rows)) % 300)


def with_responses(rng, a, b):
    x = rng.normal(size=a.size)
    effects = [rng.normal(size=codes.max() + 1)[codes] for codes in (a, b, b, b // 6)]
    mean = 0.5 * x + 0.7 * effects[0] + 0.6 * effects[1] + 0.3 * effects[2] * x + 0.4 * effects[3]
    table = pd.DataFrame({"a": a, "b": b, "c": b // 6, "x": x, "y": mean + rng.normal(size=a.size)})
    return table.assign(
        yes=rng.binomial(1, 1 / (1 + np.exp(-mean))),
        count=rng.poisson(np.exp(mean) * rng.gamma(3, 1 / 3, a.size)),
        size=np.exp(mean) * rng.gamma(3, 1 / 3, a.size),
        grade=np.digitize(table.y, [-1, 0, 1]),
        kind=[f"k{k}" for k in rng.integers(40, size=a.size)],
        wt=rng.uniform(0.5, 2, a.size),
        t=table.groupby("a").cumcount(),
    )


def fit(table, formula, **options):
    return hetra.diffs.fit(table, formula, **{"max_subgroups": 1, "solver": "krylov"} | options)


CASES = {
    "plain": (crossed, f"y {CROSSED}", {}),
    "unequal": (lambda: crossed(skew=3), f"y {CROSSED}", {}),
    "nearly nested": (neighbourly, f"y {CROSSED}", {}),
    "nested third": (crossed, f"y {CROSSED} + (1 | c)", {}),
    "slopes": (lambda: crossed(6000, (500, 150)), "y ~ x + (1 | a) + (x | b)", {}),
    "weighted ml": (crossed, f"y {CROSSED}", {"likelihood": "ml", "weights": "wt"}),
    "sparse category": (crossed, f"y {CROSSED} + kind", {}),
    "dispersion": (crossed, f"y {CROSSED}", {"dispersion": "~ x"}),
    "binomial": (crossed, f"yes {CROSSED}", {"family": "binomial"}),
    "probit": (crossed, f"yes {CROSSED}", {"family": "binomial", "link": "probit"}),
    "overdispersed": (crossed, f"count {CROSSED}", {"family": "poisson"}),
    "negative binomial": (crossed, f"count {CROSSED}", {"family": "negative-binomial"}),
    "extra zeros": (crossed, f"count {CROSSED}", {"family": "poisson", "zero": "~ 1"}),
    "gamma": (crossed, f"size {CROSSED}", {"family": "gamma"}),
    "ordinal": (crossed, f"grade {CROSSED}", {"family": "ordinal"}),
}


@pytest.mark.parametrize("name", CASES)
def test_estimates_are_within_a_twentieth_of_a_standard_error(name):
    make, formula, options = CASES[name]
    table = make()
    found, exact = (fit(table, formula, solver=solver, **options) for solver in ("krylov", "cholesky"))
    assert found.converged
    assert (found.details["solver"], exact.details["solver"], exact.log_likelihood_error) == ("krylov", "cholesky", 0)
    assert abs(found.log_likelihood - exact.log_likelihood) < 4 * found.log_likelihood_error + 0.01
    assert found.log_likelihood_error < 0.25

    known = exact.coefficients.dropna(subset="std_error")
    own = found.coefficients.loc[known.index]
    assert (abs(own.estimate - known.estimate) / known.std_error).max() < 0.05
    np.testing.assert_allclose(own.std_error, known.std_error, rtol=0.005)
    np.testing.assert_allclose(1 / own.df, 1 / known.df, rtol=0.03)
    widths = exact.variances.upper - exact.variances.lower
    assert (abs(found.variances.estimate - exact.variances.estimate) / (widths / 3.92)).max() < 0.05
    np.testing.assert_allclose(found.variances.upper - found.variances.lower, widths, rtol=0.03)
    for ours, theirs in (
        (found.level_errors["b"], exact.level_errors["b"]),
        (found.effect_errors, exact.effect_errors),
    ):
        assert np.sqrt(np.mean((ours.to_numpy() / theirs.to_numpy() - 1) ** 2)) < 0.03


def test_so_is_a_serial_correlation():
    table = crossed()
    table["y"] += 0.6 * (table.y - 0.5 * table.x).groupby(table.a).shift(fill_value=0)
    found, exact = (fit(table, f"y {CROSSED}", solver=each, time="t", errors="ar1") for each in ("krylov", "cholesky"))
    assert exact.autocorrelation > 0.2
    assert found.autocorrelation == pytest.approx(exact.autocorrelation, abs=1e-3)


def test_the_error_of_the_log_likelihood_is_its_spread_over_seeds():
    table = crossed()
    exact = fit(table, f"y {CROSSED}", solver="cholesky").log_likelihood
    fits = [fit(table, f"y {CROSSED}", seed=seed) for seed in range(60)]
    misses = np.array([each.log_likelihood - exact for each in fits])
    assert abs(misses.mean()) < 3.5 * misses.std() / np.sqrt(60)
    assert np.sqrt(np.mean([each.log_likelihood_error**2 for each in fits])) == pytest.approx(misses.std(), rel=0.3)


def test_a_seed_repeats_on_any_number_of_threads():
    table = crossed(30_000, (4000, 3000))
    one, two = (fit(table, f"y {CROSSED}", context=hetra.Context(threads=count)) for count in (1, 2))
    assert one.log_likelihood == two.log_likelihood != fit(table, f"y {CROSSED}", seed=1).log_likelihood
    pd.testing.assert_series_equal(one.level_errors["b"], two.level_errors["b"], check_exact=True)


def test_auto_is_exact_where_that_is_quick_and_otherwise_has_no_limit():
    assert fit(crossed(), f"y {CROSSED}", solver="auto").details["solver"] == "cholesky"
    rng = np.random.default_rng(2)
    a, b = rng.integers(25_000, size=(2, 150_000))
    y = rng.normal(0, 0.5, 25_000)[a] + rng.normal(0, 2, 25_000)[b] + rng.normal(size=a.size)
    table = pd.DataFrame({"a": a, "b": b, "y": y})
    found = hetra.diffs.fit(table, "y ~ (1 | a) + (1 | b)")
    assert found.details["solver"] == "krylov"
    np.testing.assert_allclose(found.variances.estimate, [0.25, 4, 1], rtol=0.05)
    with pytest.raises(hetra.DataError, match="Krylov solver has no limit"):
        fit(table, "y ~ (1 | a) + (1 | b)", solver="cholesky")


def test_a_factor_that_explains_nothing_gets_no_variance():
    table = crossed().assign(idle=np.random.default_rng(5).integers(200, size=4000))
    found, exact = (fit(table, f"y {CROSSED} + (1 | idle)", solver=each) for each in ("krylov", "cholesky"))
    # Its standard error is about 0.006.
    assert found.other_effects.variance["idle"] == pytest.approx(exact.other_effects.variance["idle"], abs=3e-4)
    assert found.other_effects.variance["idle"] < 0.02


def test_predictions_and_their_intervals_are_those_of_the_exact_fit():
    table = crossed()
    new = crossed(300, (520, 320), seed=1)
    found, exact = (fit(table, f"y {CROSSED}", solver=each) for each in ("krylov", "cholesky"))
    columns = ["prediction", "lower", "upper"]
    stored = hetra.diffs.from_bytes(found.to_bytes())
    np.testing.assert_allclose(stored.predict(new)[columns], exact.predict(new)[columns], atol=0.04)


def test_the_command_gives_the_errors_of_a_fit_and_of_a_comparison(tmp_path):
    def run(*arguments):
        return subprocess.check_output([BUILD / "bin/hetra", "diffs", *arguments, "--quiet"], cwd=tmp_path, text=True)

    table = crossed()
    table.to_csv(tmp_path / "t.csv", index=False)
    formulas = {"small": f"y {CROSSED}", "large": f"y {CROSSED} + wt"}
    for name, formula in formulas.items():
        text = run("fit", "t.csv", "--formula", formula, "--solver", "krylov", "--likelihood", "ml", "-o", name)
        assert " +- 0." in text
    found = json.loads(run("compare", "small", "large", "--json"))
    exact = hetra.diffs.likelihood_ratio_test(*(fit(table, each, solver="cholesky") for each in formulas.values()))
    assert 0 < found["chi_square_error"] < 0.7
    assert found["chi_square"] == pytest.approx(exact.chi_square, abs=0.02)


@pytest.mark.parametrize("seed", [10, 13, 21])
def test_a_covariance_that_collapses_still_converges(seed):
    rng = np.random.default_rng(seed)
    a, b, x = rng.integers(14, size=150), rng.integers(9, size=150), rng.normal(size=150)
    effects = [
        rng.normal(0, spread, codes.max() + 1)[codes] for codes, spread in ((a, 0.6), (a, 0.5), (b, 0.6), (b, 0.4))
    ]
    mean = 0.4 * x + effects[0] + effects[1] * x + effects[2] + effects[3] * x
    table = pd.DataFrame({"a": a, "b": b, "c": a // 3, "x": x, "y": rng.random(150) < 1 / (1 + np.exp(-mean))})
    formula = "y ~ x + (x | a) + (x | b) + (1 | c)"
    found, exact = (fit(table, formula, family="binomial", solver=each) for each in ("krylov", "cholesky"))
    assert found.converged
    assert found.log_likelihood == pytest.approx(exact.log_likelihood, abs=1e-3)
