"""The default fit on simulations whose truth is known, and where the right answer is that there is nothing."""

import numpy as np
import pandas as pd
import pytest
from conftest import GAPMINDER
from scipy import optimize, special, stats

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
ROLES = {"domain": "d", "response": "y"}


def panel(random, levels, rows, slopes=None, noise=None):
    """Domains with these intercepts and slopes on t. The global term x has the coefficient 1."""
    t, x, e = random.normal(size=(3, len(levels), rows))
    y = levels[:, None] + x + (0 if slopes is None else slopes[:, None] * t) + (e if noise is None else noise(e))
    return pd.DataFrame({"d": np.repeat(np.arange(len(levels)), rows), "t": t.ravel(), "x": x.ravel(), "y": y.ravel()})


def overlapping(random, domains=300, gap=3.0):
    """Two subgroups, and a coin flip for each domain that has no effect."""
    table = panel(random, gap * random.integers(0, 2, domains) + random.normal(size=domains), 6)
    return table.assign(coin=random.integers(0, 2, domains)[table["d"]])


def test_intervals_cover_the_truth_when_subgroups_overlap():
    random = np.random.default_rng(0)
    errors, variances = [], []
    for _ in range(150):
        fit = hetra.diffs.fit(overlapping(random), **ROLES, global_=["x", "coin"], subgroup_count=2)
        found = fit.coefficients
        # By their level and not their size, which goes with the errors.
        found = pd.concat([found[:2], found[2:].sort_values("estimate")])
        errors.append(((found["estimate"] - [1, 0, 0, 3]) / found["std_error"]).to_numpy())
        variances.append(fit.effect_covariance.iloc[0, 0])
    assert np.std(errors, axis=0) == pytest.approx(1, abs=0.2)
    assert np.mean(variances) == pytest.approx(1, abs=0.06)


def searched(fit):
    """The mixture behind the fit's subgroups."""
    return next(tried for tried in fit.details["search"] if tried["subgroups"] == len(fit.subgroups))


def test_the_estimates_are_the_maximum_of_the_mixtures_likelihood():
    table = overlapping(np.random.default_rng(1), 400, 3.5)
    fit = hetra.diffs.fit(table, **ROLES, global_=["x", "coin"])
    assert len(fit.subgroups) == 2
    assert not {"effect_df", "noise_df"} & fit.details.keys()
    y, x, coin = (table[name].to_numpy().reshape(400, 6) for name in ("y", "x", "coin"))

    def joint(at):
        covariance = np.exp(at[4]) + np.exp(at[5]) * np.eye(6)
        residuals = y - at[0] * x - at[1] * coin
        parts = [stats.multivariate_normal.logpdf(residuals - centre, cov=covariance) for centre in at[2:4]]
        return np.array(parts).T + special.log_softmax([0, at[6]])

    def cost(at):
        return -special.logsumexp(joint(at), axis=1).sum()

    start = [*fit.coefficients["estimate"], 0, 0, 0]
    best = optimize.minimize(cost, start)
    steps = 1e-3 * np.eye(7)
    information = [
        [cost(best.x + a + b) - cost(best.x + a - b) - cost(best.x - a + b) + cost(best.x - a - b) for a in steps]
        for b in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(information) / 4e-6)))
    assert fit.coefficients["estimate"].to_numpy() == pytest.approx(best.x[:4], abs=0.005)
    assert fit.coefficients["std_error"].to_numpy() == pytest.approx(errors[:4], rel=0.1)
    # The search stops a little short of the maximum, with beta from a step before.
    assert -best.fun - 1 < searched(fit)["log_likelihood"] <= -best.fun
    assert np.abs(fit.probabilities.to_numpy() - special.softmax(joint(best.x), axis=1)).mean() < 0.01


def test_intervals_and_p_values_follow_students_t():
    fit = hetra.diffs.fit(overlapping(np.random.default_rng(2), 12), **ROLES, global_=["x", "coin"], max_subgroups=1)
    found = fit.coefficients
    # x varies within the 12 domains of 6 rows, and the coin and the intercept between them.
    assert list(found["df"]) == pytest.approx([72 - 12 - 1, 12 - 2, 12 - 2], rel=0.05)
    t = stats.t(found["df"])
    assert found["p_value"].to_numpy() == pytest.approx(2 * t.sf(abs(found["estimate"] / found["std_error"])))
    assert list(found["lower"]) == pytest.approx(list(found["estimate"] + t.ppf(0.025) * found["std_error"]))


UNTIDY = {
    "normal": {},
    "heavy tails": {"effects": lambda random, size: random.standard_t(3, size) / 3**0.5},
    "skew": {"effects": lambda random, size: (random.gamma(2, size=size) - 2) / 2**0.5},
    "uniform": {"effects": lambda random, size: random.uniform(-1.7, 1.7, size)},
    "correlated": {"effects": lambda random, size: random.normal(size=size) @ [[1, 0.95], [0, 0.3]]},
    "unequal noise": {"noise": lambda e: e * np.geomspace(0.2, 5, len(e))[:, None]},
    "one typo": {"noise": lambda e: e + 1000 * (np.arange(e.size) == 17).reshape(e.shape)},
}


@pytest.mark.parametrize("kind", UNTIDY)
@pytest.mark.parametrize("count", [1, 3])
def test_untidy_data_have_their_true_number_of_subgroups(kind, count):
    random = np.random.default_rng(3)
    effects = UNTIDY[kind].get("effects", lambda random, size: random.normal(size=size))(random, (300, 2))
    effects += np.array([[0, 0], [8, 0], [0, 8]])[np.arange(300) % count]
    table = panel(random, effects[:, 0], 12, effects[:, 1], UNTIDY[kind].get("noise"))
    fit = hetra.diffs.fit(table, **ROLES, global_="x", varying="t")
    assert len(fit.subgroups) == count
    assert fit.stability > 0.9
    assert fit.search.loc[fit.search["bic"].idxmin(), "subgroups"] == count
    assert fit.probabilities.sum(axis=1).to_numpy() == pytest.approx(1)
    if kind in ("normal", "one typo"):
        assert fit.outliers == {"normal": [], "one typo": ["1"]}[kind]


@pytest.mark.parametrize("count", [1, 2])
def test_stray_domains_are_outliers_in_their_nearest_subgroup(count):
    random = np.random.default_rng(4)
    levels = 10.0 * (np.arange(200) % count) + random.normal(size=200)
    levels[[5, 6, 7, 150]] = [60, 61, 60.5, -25]
    fit = hetra.diffs.fit(panel(random, levels, 8), **ROLES, global_="x")
    assert fit.outliers == ["5", "6", "7", "150"]
    assert "outliers" in fit.note_kinds
    assert fit.subgroups["size"].sum() == 200
    assert len(fit.subgroups) == count
    if count == 2:
        centres = fit.subgroups["(Intercept)"]
        assert sorted(centres) == pytest.approx([0, 10], abs=0.3)
        assert list(fit.domains.loc[["5", "150"], "subgroup"]) == [centres.idxmax(), centres.idxmin()]
        # The subgroups' small variance would draw such a domain far towards them.
        assert fit.predict({"d": [5], "x": [0]})["prediction"][0] == pytest.approx(60, abs=1)


def test_a_count_that_is_asked_for_is_given_with_a_warning_if_nothing_is_there():
    random = np.random.default_rng(5)
    table = panel(random, random.normal(size=200), 8, random.normal(size=200))
    fits = [hetra.diffs.fit(table, **ROLES, global_="x", varying="t", subgroup_count=count) for count in (1, 2, 4)]
    assert [len(fit.subgroups) for fit in fits] == [1, 2, 4]
    mixtures = pd.DataFrame([searched(fit) for fit in fits])
    assert mixtures["log_likelihood"].is_monotonic_increasing
    assert mixtures["bic"].is_monotonic_increasing
    assert ["unstable" in fit.note_kinds for fit in fits] == [False, True, True]
    # They lose on held-out rows, so the predictions are the plain model's.
    plain = hetra.diffs.fit(table, **ROLES, global_="x", varying="t", max_subgroups=1, covariance="unstructured")
    assert fits[2].held_out["predicts"] == "plain"
    for level in ("domain", "population"):
        pd.testing.assert_frame_equal(
            fits[2].predict(table, level=level).iloc[:, :3], plain.predict(table, level=level).iloc[:, :3]
        )


def test_real_subgroups_of_thin_domains_win_on_held_out_rows():
    random = np.random.default_rng(6)
    effects = np.array([[-2, -2], [2, 2], [2, -2]])[np.arange(900) % 3] + random.normal(0, 0.2, (900, 2))
    table = panel(random, effects[:, 0], 8, effects[:, 1])
    seen = table.groupby("d").cumcount() < 3
    errors = []
    for options in ({"max_subgroups": 1, "covariance": "unstructured"}, {}):
        fit = hetra.diffs.fit(table[seen], **ROLES, global_="x", varying="t", **options)
        found = hetra.diffs.from_bytes(fit.to_bytes()).predict(table[~seen])
        errors.append(((found["prediction"] - table["y"]) ** 2).mean())
        assert table["y"][~seen].between(found["lower"], found["upper"]).mean() == pytest.approx(0.95, abs=0.015)
    assert errors[1] < 0.85 * errors[0]
    assert fit.held_out["predicts"] == "subgroups"
    assert "Held-out rows" in fit.summary()


def test_notes_on_a_discrete_response_and_on_a_global_term_that_varies():
    random = np.random.default_rng(7)
    table = panel(random, random.normal(size=100), 20, random.normal(0, 0.5, 100))

    def kinds(y=table["y"], **terms):
        return hetra.diffs.fit(table.assign(y=y), **ROLES, max_subgroups=1, **terms).note_kinds

    assert kinds(global_="x", varying="t") == []
    assert kinds(global_=["x", "t"]) == ["varying_global"]
    assert kinds(table["y"] > 0) == kinds(random.poisson(np.exp(table["y"] / 3))) == ["discrete_response"]
    assert kinds((170 + 10 * table["y"]).round()) == []


@pytest.mark.parametrize("method", ["mixture", "pairwise"])
@pytest.mark.parametrize("intercept", ["varying", "global"])
def test_offsets_change_only_the_intercept(method, intercept):
    random = np.random.default_rng(8)
    effects = 8.0 * (np.arange(60) % 2)[:, None] + random.normal(size=(60, 2))
    # Multiples of 1/64, so that adding the offsets rounds nothing.
    table = (panel(random, effects[:, 0], 12, effects[:, 1]) * 64).round() / 64
    moved = table.assign(x=table["x"] + 1e9, y=table["y"] + 1e11)
    if intercept == "varying":
        moved["t"] += 1e8
    options = {"global_": "x", "varying": "t", "intercept": intercept, "covariance": "unstructured", "method": method}
    if method == "pairwise" and intercept == "varying":
        # It compares the domains' own intercepts, which an offset in a global term would blur.
        moved["t"] = table["t"] + 2000
        moved["x"] = table["x"]
    expected, found = (hetra.diffs.fit(rows, **ROLES, **options) for rows in (table, moved))
    assert list(found.domains["subgroup"]) == list(expected.domains["subgroup"])
    slopes = [fit.coefficients.drop("(Intercept)", level="term").iloc[:, :2] for fit in (found, expected)]
    pd.testing.assert_frame_equal(*slopes, rtol=1e-5)
    new = [rows[:24].assign(d=lambda rows: rows["d"] + 100) for rows in (moved, table)]
    for calibrate in (None, None), new:
        predicted = hetra.diffs.from_bytes(found.to_bytes()).predict(pd.concat([moved, new[0]]), calibrate=calibrate[0])
        wanted = expected.predict(pd.concat([table, new[1]]), calibrate=calibrate[1])
        assert predicted.iloc[:, :3].to_numpy() - 1e11 == pytest.approx(wanted.iloc[:, :3].to_numpy(), abs=1e-3)


def test_diagnostic_plots_show_the_fits_numbers():
    random = np.random.default_rng(9)
    table = overlapping(random, 100, 8)
    fit = hetra.diffs.fit(table, **ROLES, global_="x")
    assert list(fit.plot("bic").axes[0].lines[0].get_ydata()) == list(fit.search["bic"])
    assert list(fit.plot("effects").axes[0].collections[0].get_offsets()[:, 1]) == sorted(fit.effects["(Intercept)"])
    # The plot has Pearson's residuals, which are computed anew here and so may differ by rounding.
    residuals = (table["y"] - fit.predict(table)["prediction"]) / np.sqrt(fit.noise_variance)
    assert list(fit.plot("residuals").axes[1].collections[0].get_offsets()[:, 1]) == pytest.approx(
        sorted(residuals), rel=1e-12
    )
    assert len(fit.plot("residuals", table=table[:50]).axes[0].collections[0].get_offsets()) == 50
    with pytest.raises(hetra.InvalidArgument, match="only the mixture search"):
        hetra.diffs.fit(table, **ROLES, max_subgroups=1).plot("bic")


def test_subgroups_without_evidence_are_only_suggested():
    table = pd.read_csv(GAPMINDER)
    formula = "life_expectancy ~ log_gdp + decades + (decades | country)"
    fit, plain = (hetra.diffs.fit(table, formula, max_subgroups=most) for most in (None, 1))
    pd.testing.assert_frame_equal(fit.coefficients, plain.coefficients)
    assert (fit.aic, fit.bic, fit.log_likelihood) == (plain.aic, plain.bic, plain.log_likelihood)
    assert fit.suggested["stability"] < 0.8
    assert fit.suggested_subgroups.value_counts().tolist() == fit.suggested["sizes"]
    assert (fit.plain, plain.suggested) == (None, None)
    assert "not adopted" in fit.summary()
    assert not {"search", "subgroup", "subgroups"} & set(plain.summary().lower().split())


def test_adopted_subgroups_have_the_plain_model_beside_them():
    table = overlapping(np.random.default_rng(1), 200, 7)
    fit, plain = (hetra.diffs.fit(table, **ROLES, global_=["x", "coin"], max_subgroups=most) for most in (None, 1))
    assert len(fit.subgroups) == 2
    pd.testing.assert_frame_equal(fit.plain, plain.coefficients.droplevel(0), check_like=True, rtol=1e-4)
    assert [test["term"] for test in fit.details["plain"]["tests"]] == ["x", "coin"]
    assert fit.means("coin", at={"coin": [0, 1]}).means.index.names == ["coin", "subgroup"]


@pytest.mark.parametrize(("draw", "domains", "most"), [("normal", 12, 3), ("uniform", 24, 9)])
def test_one_peak_is_seldom_split(draw, domains, most):
    random = np.random.default_rng(4)
    tables = (panel(random, 8 * getattr(random, draw)(size=domains), 8) for _ in range(300))
    assert sum(len(hetra.diffs.fit(table, **ROLES, global_="x").subgroups) > 1 for table in tables) <= most
