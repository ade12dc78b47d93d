"""AR(1) noise, against the dense normal distribution of all of a domain's rows."""

import json

import numpy as np
import pandas as pd
import pytest

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
FIT = {"domain": "d", "response": "y", "global_": "x", "varying": "t", "time": "t"}


def series(seed, correlation=0.7, domains=40, rows=14, gap=0.0):
    """At irregular times, in no order."""
    random = np.random.default_rng(seed)
    parts = []
    for d in range(domains):
        t = np.sort(random.choice(40, rows, replace=False)) / 2
        noise = np.linalg.cholesky(correlation ** np.abs(t[:, None] - t)) @ random.normal(size=rows)
        x = random.normal(size=rows)
        y = x + gap * (d % 2) + random.normal() + random.normal(0, 0.2) * t + noise
        parts.append(pd.DataFrame({"d": d, "t": t, "x": x, "y": y}))
    return pd.concat(parts).sample(frac=1, random_state=seed).reset_index(drop=True)


def dense(fit, rows):
    """The design and the covariance of rows of any domains."""
    z = np.c_[np.ones(len(rows)), rows["t"]]
    noise = fit.noise_variance * fit.autocorrelation ** np.abs(z[:, 1:] - z[:, 1])
    same = rows["d"].to_numpy()[:, None] == rows["d"].to_numpy()
    return np.c_[rows["x"], z], same * (z @ fit.effect_covariance.to_numpy() @ z.T + noise)


@pytest.mark.parametrize("calibrates", [False, True])
def test_the_likelihood_and_the_predictions_are_those_of_the_dense_model(calibrates):
    table = series(0)
    # One row of each domain: between others, before them, or after.
    held = ~table["d"].duplicated()
    late = calibrates & ~held & (table["d"] < 10) & ((table["d"] < 5) | (table["t"] > 12))
    seen = table[~held & ~late]
    fit = hetra.diffs.fit(seen, **FIT, max_subgroups=1, covariance="unstructured", keep_rows=True)
    assert fit.details["forecast_widening"] == 1
    design, covariance = dense(fit, seen)
    weighted = np.linalg.solve(covariance, design)
    error = np.linalg.inv(design.T @ weighted)
    coefficients = error @ weighted.T @ seen["y"]
    residuals = seen["y"] - design @ coefficients
    deviance = residuals @ np.linalg.solve(covariance, residuals) + (len(seen) - 3) * np.log(2 * np.pi)
    deviance += np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(error)[1]
    assert fit.log_likelihood == pytest.approx(-deviance / 2, abs=1e-7)
    assert fit.coefficients["estimate"].to_numpy() == pytest.approx(coefficients)
    assert fit.coefficients["std_error"].to_numpy() == pytest.approx(np.sqrt(np.diag(error)))

    design, covariance = dense(fit, table)
    gain = np.linalg.solve(covariance[~held][:, ~held], covariance[~held][:, held]).T
    rest = design[held] - gain @ design[~held]
    variance = np.diag(covariance[held][:, held] - gain @ covariance[~held][:, held] + rest @ error @ rest.T)
    found = hetra.diffs.from_bytes(fit.to_bytes()).predict(table[held], calibrate=table[late] if calibrates else None)
    assert found["prediction"].to_numpy() == pytest.approx(rest @ coefficients + gain @ table["y"][~held])
    assert (found["upper"] - found["prediction"]).to_numpy() == pytest.approx(1.959964 * np.sqrt(variance))


def test_independent_noise_is_left_so_and_its_model_needs_no_times():
    table = series(1, correlation=0).assign(when=lambda rows: rows["t"])
    fit = hetra.diffs.fit(table, **FIT | {"time": "when"})
    assert (fit.autocorrelation, fit.details["errors"]) == (0, "independent")
    expected = hetra.diffs.fit(table, **FIT | {"time": None})
    pd.testing.assert_frame_equal(fit.predict(table.drop(columns="when")), expected.predict(table))
    assert set(json.loads(fit.to_bytes())["domains"][0]) == {"name", "subgroup", "count", "products"}


def test_subgroups_are_found_under_serial_correlation_and_past_the_sample():
    fit = hetra.diffs.fit(series(2, domains=2300, rows=8, gap=12), **FIT)
    assert list(fit.subgroups["size"]) == pytest.approx([1150, 1150], abs=3)
    assert fit.autocorrelation == pytest.approx(0.7, abs=0.04)
    assert fit.noise_variance == pytest.approx(1, abs=0.1)


def test_forecast_intervals_widen_if_the_last_rows_need_it():
    table = series(3, domains=150, rows=20)
    table["y"] += np.random.default_rng(3).normal(size=len(table)) * (table["t"] / 12) ** 3
    past = table["t"] < 18
    fit = hetra.diffs.fit(table[past], **FIT, errors="ar1", keep_rows=True)
    assert fit.details["forecast_widening"] > 1.2
    stored = json.loads(fit.to_bytes())
    del stored["checksum"]
    stored["prediction"]["forecast_widening"] = 1
    narrow = json.dumps(stored).encode()
    wide, narrow = (model.predict(table).eval("upper - lower") for model in (fit, hetra.diffs.from_bytes(narrow)))
    assert list(wide / narrow) == pytest.approx(np.where(past, 1, fit.details["forecast_widening"]))


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_timestamps_count_as_days(zone):
    table = series(4, domains=20)
    dated = table.assign(t=pd.Timestamp("2021-03-01", tz=zone) + pd.to_timedelta(table["t"], unit="D"))
    expected, found = (hetra.diffs.fit(rows, **FIT, covariance="unstructured") for rows in (table, dated))
    assert found.autocorrelation == pytest.approx(expected.autocorrelation, rel=1e-4)
    pd.testing.assert_frame_equal(found.predict(dated), expected.predict(table), atol=1e-3)
