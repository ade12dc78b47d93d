"""Each of many responses gets what a single fit would give it, from any kind of input and in any front end."""

import json
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import BUILD, Tensor, needs
from scipy import sparse, stats

import hetra
from hetra._options import JOBS
from hetra.diffs import fit_each

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")

PLAIN = "y ~ x + arm + (1 | a)"
ROWS = 120


def design(rows=ROWS, levels=12):
    rng = np.random.default_rng(0)
    a = np.arange(rows) % levels
    columns = {"x": rng.normal(size=rows), "t": np.arange(rows) // levels, "arm": np.array(["u", "v", "w"])[a % 3]}
    more = {"wt": rng.uniform(0.5, 3, rows), "n": rng.integers(1, 15, rows), "o": 0.3 * rng.normal(size=rows)}
    return pd.DataFrame(columns | more | {"a": a, "b": rng.integers(5, size=rows), "z": rng.normal(size=rows)})


def responses(table, family="gaussian", count=6, blank=0.0):
    rng = np.random.default_rng(1)
    x, t, n = (table[name].to_numpy()[:, None] for name in "xtn")
    of_level = rng.normal(size=(3, table.a.max() + 1, count)) * rng.uniform(0, 0.9, (3, 1, count))
    mean = 0.3 * x + of_level[0, table.a] + 0.2 * of_level[1, table.a] * (t - 4) + of_level[2, table.b]
    drawn = {
        "gaussian": lambda: rng.normal(mean),
        "binomial": lambda: rng.binomial(1, 1 / (1 + np.exp(-mean))),
        "trials": lambda: rng.binomial(n, 1 / (1 + np.exp(-mean))),
        "poisson": lambda: rng.poisson(np.exp(1 + mean)),
        "negative-binomial": lambda: rng.negative_binomial(2, 2 / (2 + np.exp(2.5 + mean))),
        "gamma": lambda: rng.gamma(3, np.exp(mean) / 3),
    }[family]()
    return pd.DataFrame(np.where(rng.random(mean.shape) < blank, np.nan, drawn)).add_prefix("g")


def assert_single_fits(table, values, formula, **options):
    fits = fit_each(table.join(values), formula, responses="g*", **options)
    for model in fits.models.to_dict("records"):
        single = hetra.diffs.fit(table.assign(y=values[model["response"]]), formula, max_subgroups=1, **options)
        assert (model["rows"], model["converged"]) == (single.details["rows"], single.converged)
        assert model["log_likelihood"] == pytest.approx(single.log_likelihood, abs=1e-5)
        known = single.coefficients.droplevel(0).dropna(subset="std_error")
        found = fits.coefficients.query("response == @model['response']").set_index("term").dropna(subset="std_error")
        assert set(found.index) == set(known.index)
        found = found.loc[known.index]
        assert (abs(found.estimate - known.estimate) < 1e-3 * known.std_error).all()
        assert found.std_error.tolist() == pytest.approx(known.std_error.tolist(), rel=2e-3)
        assert found.df.tolist() == pytest.approx(known.df.tolist(), rel=2e-3)
        assert found.p_value.tolist() == pytest.approx(known.p_value.tolist(), abs=1e-3)
        for (factor, term), variance in single.variances.estimate.items():
            assert model[f"var_{term}|{factor}" if term else "var_Residual"] == pytest.approx(
                variance, rel=5e-3, abs=1e-5
            )
        if "family_dispersion" in single.details:
            assert model["dispersion"] == pytest.approx(single.details["family_dispersion"], rel=2e-3)
    return fits


SHAPES = {
    "intercept": "x + arm + (1 | a)",
    "slopes": "x + t + (t | a) + offset(o)",
    "uncorrelated": "x + t + (t || a)",
    "three": "x + t + (t + x | a)",
    "crossed": "x * arm + (t | a) + (1 | b)",
    "crossed slopes": "x + (1 | a) + (x | b)",
    "nested": "x + (1 | b / a)",
    "no intercept": "0 + arm + poly(x, 2) + (1 | a)",
    "no bar": "x + arm + factor(a)",
}


@pytest.mark.parametrize("blank", [0, 0.15])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("family", ["gaussian", "binomial", "trials", "poisson", "negative-binomial"])
def test_each_response_gets_its_single_fit(family, shape, blank):
    if blank and shape == "no bar":
        pytest.skip("its aliased terms are tested below")
    table = design(240)
    left = "cbind(y, n - y)" if family == "trials" else "y"
    options = {"family": family.replace("trials", "binomial"), "quadrature": 1 if shape == "three" else None}
    fits = assert_single_fits(table, responses(table, family, 5, blank), f"{left} ~ {SHAPES[shape]}", **options)
    if family in ("gaussian", "negative-binomial"):
        assert fits.details["fitted_singly"] <= 1


@pytest.mark.parametrize(
    ("family", "formula", "options", "is_batched"),
    [
        ("gaussian", PLAIN, {"weights": "wt", "likelihood": "ml"}, True),
        ("gaussian", "y ~ t + (t + x + z + o | a)", {}, True),
        ("gaussian", "y ~ t + (t + x | a) + (x | b)", {"covariance": "isotropic"}, True),
        ("gaussian", "y ~ x + (t | a)", {"covariance": "diagonal"}, True),
        ("gaussian", "y ~ I(t + 1e9) + (I(t + 1e9) | a)", {}, True),
        ("gaussian", "y ~ x + factor(b) + (1 | a)", {"levels": {"b": ["3"]}}, True),
        ("gaussian", "y ~ b + (1 | a)", {"categorical": "b"}, True),
        ("gaussian", PLAIN, {"time": "t", "errors": "ar1"}, False),
        ("gaussian", "y ~ x", {"time": "t", "domain": "a"}, False),
        ("gaussian", PLAIN, {"dispersion": "~ arm"}, False),
        ("poisson", "log(y + 1) ~ x + (1 | a)", {"family": "gaussian"}, True),
        ("poisson", "I(y > 2) ~ x + (1 | a)", {"family": "binomial"}, True),
        ("trials", "y / n ~ x + (t | a) + (1 | b)", {"family": "binomial", "weights": "n"}, None),
        ("binomial", PLAIN, {"quadrature": 7}, True),
        ("binomial", "y ~ x + (t | a)", {"quadrature": 3}, True),
        ("binomial", PLAIN, {"link": "probit"}, False),
        ("negative-binomial", PLAIN, {"weights": "wt"}, True),
        ("poisson", PLAIN, {"zero": "~ 1", "hurdle": True}, False),
        ("gamma", PLAIN, {}, False),
    ],
)
def test_the_options_of_a_single_fit_hold(family, formula, options, is_batched):
    table = design(240, 24)
    fits = assert_single_fits(table, responses(table, family, 3, 0.05), formula, **{"family": family} | options)
    assert is_batched is None or fits.details["fitted_singly"] == (0 if is_batched else 3)


def test_a_category_of_many_levels_is_batched():
    table = design(600, 20).assign(batch=np.random.default_rng(2).integers(40, size=600).astype(str))
    fits = assert_single_fits(table, responses(table, count=2), "y ~ x + factor(batch) + z + (1 | a) + (1 | b)")
    assert (fits.details["fitted_singly"], len(fits.coefficients)) == (0, 2 * 42)


def test_a_balanced_design_gives_the_t_test_of_its_subjects_means():
    table = design().assign(treated=lambda own: own.a % 2)
    values = responses(table, count=40) + 3 * np.random.default_rng(3).normal(size=(12, 40))[table.a]
    fits = fit_each(table, "y ~ treated + (1 | a)", responses=values + 1e8)
    found, means = fits.coefficients.query("term == 'treated'"), values.groupby(table.a).mean()
    known = stats.ttest_ind(means[1::2], means[::2]).pvalue
    assert found.df.tolist() == pytest.approx([10] * 40, rel=1e-4)
    assert found.p_value.tolist() == pytest.approx(known, rel=1e-4)
    assert found.adjusted_p_value.tolist() == pytest.approx(stats.false_discovery_control(known), rel=1e-4)


@pytest.mark.parametrize("adjust", ["holm", "none"])
def test_the_adjustments_leave_out_responses_without_a_fit(adjust):
    table = design()
    found = fit_each(table, PLAIN, responses=responses(table).assign(flat=1), adjust=adjust).coefficients
    found = found.query("term == 'x'").dropna().sort_values("p_value")
    known = (
        np.minimum(1, np.maximum.accumulate(found.p_value * np.arange(6, 0, -1))) if adjust == "holm" else found.p_value
    )
    assert found.adjusted_p_value.tolist() == pytest.approx(known.tolist())


def test_a_response_that_cannot_be_fitted_gets_a_reason_and_stops_no_other():
    table = design()
    good = responses(table, "poisson", 2)
    odd = {
        "zero": (0, "constant"),
        "three": (3, "constant"),
        "blank": (np.nan, "blank in every row"),
        "half": (good.g0 + 0.5, "whole number"),
        "negative": (-good.g0, "whole number"),
        "huge": (good.g0.where(table.index != 5, np.inf), "finite"),
    }
    values = good.assign(**{name: cells for name, (cells, _) in odd.items()}, none=good.g0 * (table.arm != "v"))
    with pytest.warns(hetra.Note, match="6 of 9 responses could not be fitted, such as 'zero'"):
        fits = fit_each(table, PLAIN, responses=values, family="poisson")
    models = fits.models.set_index("response")
    for name, (_, reason) in odd.items():
        assert reason in models.reason[name]
        assert not models.converged[name]
        assert fits.coefficients.query("response == @name").iloc[:, 2:].isna().all(axis=None)
    assert "infinite" in models.reason["none"]
    assert not models.converged["none"]
    alone = fit_each(table, PLAIN, responses=good, family="poisson")
    assert fits.coefficients.estimate[:8].tolist() == alone.coefficients.estimate.tolist()


def test_an_exact_response_and_one_of_a_single_subject_are_not_given_false_tests():
    table = design()
    values = pd.DataFrame(
        {"exact": 2 * table.x, "lonely": table.z.where(table.a == 0), "two": table.z.where(table.index < 2)}
    )
    models = fit_each(table, "y ~ x + (1 | a) + (1 | b)", responses=values).models.set_index("response")
    assert "explain the response up to rounding" in models.reason["exact"]
    assert np.isnan(models["var_(Intercept)|a"]["lonely"])
    assert np.isnan(models.log_likelihood["two"])


def test_blanks_that_remove_a_level_leave_no_coefficient_with_another_meaning():
    table = design()
    own = responses(table).g0
    values = pd.DataFrame({"no w": own.where(table.arm != "w"), "no reference": own.where(table.arm != "u")})
    found = fit_each(table, PLAIN, responses=values).coefficients.dropna(subset="estimate").groupby("response").term
    assert found.agg(list).to_dict() == {"no w": ["(Intercept)", "x", "arm[v]"], "no reference": ["x"]}


def test_rows_that_the_design_lacks_are_dropped_for_every_response():
    table = design()
    table.loc[[0, 7], "x"], table.loc[9, "wt"] = np.nan, 0
    fits = assert_single_fits(table, responses(table, count=2), "y ~ x + I(2 * x) + (1 | a)", weights="wt")
    assert (fits.details["dropped_rows"], fits.details["dropped_terms"]) == (2, ["I(2 * x)"])


@pytest.mark.parametrize("family", ["gaussian", "binomial", "negative-binomial"])
def test_no_bit_of_a_result_depends_on_the_other_responses_the_threads_or_the_budget(family):
    table = design()
    values = responses(table, family, 70)
    values.iloc[::9, ::4] = np.nan
    values["g3"] = 0.0

    def numbers(chosen, **hardware):
        fits = fit_each(table, "y ~ x + (t | a)", responses=chosen, family=family, context=hetra.Context(**hardware))
        own = fits.coefficients.drop(columns=["adjusted_p_value"]).merge(fits.models)
        return own.set_index(["response", "term"]).drop(columns="reason").sort_index()

    known = numbers(values, threads=1)
    for chosen, hardware in [
        (values, {"threads": 3}),
        (values, {"memory_budget": 200_000}),
        (values.sample(frac=1, axis="columns", random_state=0), {}),
        (values[["g5"]], {}),
    ]:
        found = numbers(chosen, **hardware)
        pd.testing.assert_frame_equal(found, known.loc[found.index], check_exact=True)


def test_every_kind_of_table_and_matrix_gives_the_same():
    import polars

    table = design()
    values = responses(table, "poisson")
    cells, names = values.to_numpy(), list(values)
    known = fit_each(table.join(values), PLAIN, responses=names, family="negative-binomial")
    table.join(values).to_csv("all.csv", index=False)
    values.to_csv("responses.csv")
    mixed = values.astype({"g0": "Int64", "g1": "float32", "g2": "int16", "g3": pd.SparseDtype(float, 0)})
    for own, given in [
        ("all.csv", {"responses": "g*"}),
        (table.join(mixed), {"responses": values.columns}),
        (table.join(values.astype(str)), {"responses": "G?"}),
        (table.join(values).to_dict("list"), {"responses": "g*"}),
        (polars.DataFrame(table.join(values).to_dict("list")), {"responses": "g*"}),
        (table, {"response_table": "responses.csv"}),
        (table, {"response_table": values.assign(a=table.a)}),
        (table, {"responses": mixed}),
        *(
            (table, {"response_table": matrix, "responses": names})
            for matrix in (
                np.ascontiguousarray(cells),
                np.asfortranarray(cells, "float32"),
                cells[::-1].astype("int32")[::-1],
                cells.tolist(),
                Tensor(cells.copy()),
                sparse.csr_array(cells),
                sparse.coo_matrix(cells.astype(int)),
            )
        ),
    ]:
        found = fit_each(own, PLAIN, family="negative-binomial", **given)
        pd.testing.assert_frame_equal(found.coefficients, known.coefficients, rtol=1e-6)
    assert fit_each(table, PLAIN, responses=cells).models.response.tolist() == list("012345")
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(known)).models, known.models)


def test_a_pattern_passes_over_the_columns_of_the_model():
    table = design()[["x", "a"]].join(responses(design(), count=2))
    assert fit_each(table, "y ~ X + (1 | a)", responses="*").models.response.tolist() == ["g0", "g1"]
    with pytest.raises(hetra.InvalidArgument, match="'x' cannot also be part of the model"):
        fit_each(table, "y ~ x + (1 | a)", responses=["g0", "x"])


@pytest.mark.parametrize(
    ("change", "formula", "message"),
    [
        (lambda own: own.iloc[:-1], PLAIN, "has 120 rows, and the responses have 119"),
        (lambda own: own.to_numpy().T, PLAIN, "transpose them"),
        (lambda own: own.iloc[::-1], PLAIN, "different indexes"),
        (lambda own: own.assign(x=design().x.to_numpy()[::-1]), PLAIN, "in row 1 the column 'x'"),
        (lambda own: own.g0.to_numpy(), PLAIN, "two dimensions"),
        (lambda own: own, "log(g0) ~ x + (1 | a)", "needs a y"),
        (lambda own: own, "y ~ x + (1 | a) + (1 | one)", "'one' has one level"),
        (lambda own: own, "y ~ missing + (1 | a)", "no column 'missing'"),
    ],
)
def test_a_fault_of_the_whole_job_stops_it(change, formula, message):
    table = design().assign(one="1")
    with pytest.raises(hetra.Error, match=message):
        fit_each(table, formula, response_table=change(responses(table)))


def test_trials_that_differ_between_responses_are_a_reason():
    table = design()
    fits = fit_each(table, "cbind(y, n) ~ x + (1 | a)", responses=responses(table, "trials", 1), family="binomial")
    assert "the same trials" in fits.models.reason[0]


def test_progress_is_reported_and_can_cancel():
    def cancel(stage, fraction):
        if stage == "fitting":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_each(design(), PLAIN, responses=responses(design()), context=hetra.Context(progress=cancel))


def test_the_plot_has_each_response_once_and_marks_the_findings():
    fits = fit_each(design(), PLAIN, responses=responses(design(), count=30).assign(flat=0))
    own = fits.coefficients.query("term == 'x'").dropna()
    others, findings = (dots.get_offsets() for dots in fits.plot().axes[0].collections)
    assert (len(others) + len(findings), len(findings)) == (30, (own.adjusted_p_value < 0.05).sum())
    assert max(findings[:, 1]) == pytest.approx(-np.log10(own.p_value.min()))
    assert len(fits.plot().axes) == 3
    with pytest.raises(hetra.InvalidArgument, match="no term 'y'"):
        fits.plot("y")


@pytest.fixture
def files():
    table = design()
    values = responses(table, count=4, blank=0.1).assign(g1=7.0)
    table.join(values).to_csv("all.csv", index=False)
    table.to_csv("design.csv", index=False)
    values.assign(a=table.a).to_csv("responses.csv", index=False)
    return fit_each(table, PLAIN, responses=values)


def test_the_command_gives_the_same_as_json_csv_parquet_and_a_page(files, cli):
    needs("parquet" in json.dumps(cli("info")), "Apache Arrow")
    command = ["diffs", "fit-each", "design.csv", "--formula", PLAIN, "--response-table", "responses.csv"]
    found = cli(*command, "-o", "out.csv", "--report", "page.html")
    assert (
        found["coefficients"]
        == cli("diffs", "fit-each", "all.csv", "--formula", PLAIN, "--responses", "g*")["coefficients"]
    )
    cli(*command, "-o", "out.parquet")
    known = files.coefficients.merge(files.models)
    pd.testing.assert_frame_equal(pd.DataFrame(found["coefficients"]), files.coefficients, rtol=1e-6)
    for written in (pd.read_csv("out.csv"), pd.read_parquet("out.parquet")):
        pd.testing.assert_frame_equal(written.astype(known.dtypes), known, rtol=1e-6)
    first, second = found["models"][:2]
    assert [(each["factor"], each["estimate"]) for each in first["variances"]] == [
        ("a", pytest.approx(files.models["var_(Intercept)|a"][0], rel=1e-5)),
        ("Residual", pytest.approx(files.models.var_Residual[0], rel=1e-5)),
    ]
    assert (second["converged"], second["log_likelihood"], second["reason"]) == (False, None, files.models.reason[1])
    assert Path("page.html").read_text().count("<title>g0</title>") == 3


def test_a_word_in_a_response_is_its_reason_alone(files, cli):
    table = pd.read_csv("all.csv").astype({"g2": object})
    table.loc[50, "g2"] = "see note"
    table.to_csv("all.csv", index=False)
    models = cli("diffs", "fit-each", "all.csv", "--formula", PLAIN, "--responses", "g*")["models"]
    assert "line 52" in models[2]["reason"]
    assert "see note" in models[2]["reason"]
    assert models[3]["log_likelihood"] == pytest.approx(files.models.log_likelihood[3])


def test_a_word_in_a_row_that_the_design_lacks_is_no_fault(files, cli):
    header, *rows = Path("all.csv").read_text().splitlines()
    units = ",".join("counts" if name.startswith("g") else "" for name in header.split(","))
    Path("units.csv").write_text("\n".join([header, *rows[:9], units, *rows[9:]]))
    found = cli("diffs", "fit-each", "units.csv", "--formula", PLAIN, "--responses", "g*")["coefficients"]
    pd.testing.assert_frame_equal(pd.DataFrame(found), files.coefficients, rtol=1e-6)


def test_responses_past_a_tile_wait_in_a_file_that_leaves_nothing_behind(cli, monkeypatch):
    table = design(2100)
    cells = np.random.default_rng(0).normal(size=(2100, 4100))
    np.save("responses.npy", cells.astype("float32"))
    table.to_csv("design.csv", index=False)
    command = ["diffs", "fit-each", "design.csv", "--formula", "y ~ x + (1 | a)", "--response-table", "responses.npy"]
    monkeypatch.setenv("TMPDIR", str(Path("spool").resolve()))
    assert "temporary file" in cli(*command)
    os.mkdir("spool")
    known = fit_each(table, "y ~ x + (1 | a)", responses=cells.astype("float32")).models.log_likelihood
    assert [model["log_likelihood"] for model in cli(*command)["models"]] == pytest.approx(known.tolist(), abs=1e-4)
    assert not os.listdir("spool")


@pytest.mark.parametrize("language", ["c", "fortran"])
def test_c_and_fortran_give_the_same(files, language):
    program = BUILD / f"bin/hetra_test_jobs_{language}"
    needs(program.exists(), language)
    remainders = (np.arange(1, 361) ** 2 % 101).reshape(3, ROWS).T
    for options, tables, known in [
        (" responses=g*", ["all.csv"], files),
        ("", ["design.csv", "responses.csv"], files),
        ("", ["design.csv"], fit_each(design(), PLAIN, responses=remainders)),
    ]:
        printed = subprocess.check_output([program, "fit_each", "", f"formula='{PLAIN}'{options}", *tables], text=True)
        details, names, *rows = printed.splitlines()
        models = known.models.fillna({"reason": ""})
        assert json.loads(details)["responses"] == len(models)
        assert names.split(";") == [models.response[1], models.reason[1], "x", "var_Residual"]
        numbers = [*models.iloc[:, 1:-1].to_numpy(float).flat, *known.coefficients.iloc[:, 2:].to_numpy().flat]
        assert [float(word) for row in rows for word in row.split()] == pytest.approx(numbers, rel=1e-5, nan_ok=True)


def test_its_other_options_are_those_of_a_single_fit():
    assert set(JOBS["fit_each"]) - set(JOBS["fit"]) == {"responses", "adjust"}
