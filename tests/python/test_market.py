import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from conftest import DIGITS, GAPMINDER, Tensor, needs
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")


@pytest.fixture
def onnx(cli):
    needs(cli("info")["models"]["onnx"], "ONNX Runtime")


@pytest.fixture
def market(cli, digits):
    made = hetra.Market("m.db")
    for name in ("01", "23"):
        rows = digits[digits["digit"].astype(str).isin(list(name))]
        rows.to_csv("t.csv")
        cli("train", "t.csv", "--target", "digit", "-o", "model.json")
        made.add(name, "model.json", hetra.spec.create(rows, exclude="digit"), tags=["digits", name])
    return made


def test_a_specifications_file_is_the_command_lines(cli, life):
    expected = cli("spec", "create", GAPMINDER, "--exclude", "country", "--size", 9, "--seed", 3, "-o", "cli.json")
    spec = hetra.spec.create(life, exclude="country", size=9, seed=3)
    spec.save("python.json")
    assert Path("python.json").read_text() == Path("cli.json").read_text()
    assert (spec.mmd2, spec.details["privacy"]) == (expected["mmd2"], expected["privacy"])
    assert hetra.spec.load("cli.json").points.to_numpy().tolist() == json.loads(Path("cli.json").read_text())["z"]
    assert hetra.spec.compare(spec, hetra.spec.load("cli.json"))["mmd2"] < 1e-15


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_tensor_is_read_where_it_lies(dtype):
    store = np.random.default_rng(0).normal(size=(6, 40_000)).astype(dtype)
    rows = store.T[::2, ::-2]
    options = {"columns": ["a", "b", "c"], "size": 4, "steps": 3, "exact_rows": 0}
    expected = hetra.spec.create({"a": rows[:, 0], "b": rows[:, 1], "c": rows[:, 2]}, **options)
    tracemalloc.start()
    found = hetra.spec.create(Tensor(rows), **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 10
    assert found.points.equals(expected.points)


def test_pytorch_tensors():
    torch = pytest.importorskip("torch")
    rows = torch.randn(200, 3, requires_grad=True, generator=torch.Generator().manual_seed(0))
    expected = hetra.spec.create(rows.detach().numpy(), size=4).points
    for device in ["cpu"] + ["cuda"] * torch.cuda.is_available():
        assert hetra.spec.create(rows.to(device), size=4).points.to_numpy() == pytest.approx(
            expected.to_numpy(), abs=1e-4
        )


def test_search_and_reuse_are_the_command_lines(cli, market, digits):
    mine = digits[digits["digit"] < 3].iloc[:, [0, *range(20, 65)]]
    mine.to_csv("mine.csv")
    expected = cli("reuse", "m.db", "mine.csv", "--exclude", "digit")
    found = market.search(hetra.spec.create(mine, exclude="digit"), bundle="bundle.db")
    assert found
    assert found.details["learnwares"] == expected["learnwares"]
    predicted = hetra.Market("bundle.db").reuse(mine)
    assert predicted["prediction"].tolist() == [int(row["prediction"]) for row in expected["predictions"]]
    assert predicted["learnware"].tolist() == [row["learnware"] for row in expected["predictions"]]
    assert (predicted["prediction"] == mine["digit"]).mean() > 0.95
    stacked = market.reuse(mine, labelled=mine.head(40), target="digit", combine="stack")
    assert stacked.attrs["combination"] == "stack"
    pixels = mine.drop(columns="digit")
    assert (
        market.reuse(Tensor(pixels.to_numpy(copy=True)), columns=pixels.columns)["prediction"].tolist()
        == predicted["prediction"].tolist()
    )
    assert [bar.get_width() for bar in found.plot().axes[0].patches] == found.learnwares["weight"].tolist()


@pytest.mark.parametrize(
    ("setting", "flag"),
    [({"component_weights": {"r0c3": 3}}, "--component-weight=r0c3=3"), ({"weight_penalty": 2}, "--weight-penalty=2")],
)
def test_the_subspaces_settings_are_the_command_lines(cli, market, digits, setting, flag):
    lower_half = digits[digits["digit"] > 7].filter(regex="r[4-7]|digit")
    lower_half.to_csv("t.csv", index=False)
    cli("train", "t.csv", "--target", "digit", "-o", "model.json")
    market.add("89", "model.json", hetra.spec.create(lower_half, exclude="digit"))
    mine = digits[digits["digit"] < 2].drop(columns="digit")
    hetra.spec.create(mine).save("need.json")
    settings = {"method": "subspace", "dimension": 4, "sweeps": 30, "force": True, **setting}
    found = market.search("need.json", **settings).details
    expected = cli(*f"market search m.db need.json --method subspace --dimension 4 --sweeps 30 --force {flag}".split())
    # The market holds a subspace only for the very settings that made it.
    assert (found["cached"], expected["cached"]) == (False, True)
    assert found["learnwares"] == expected["learnwares"]
    assert len(set(found["component_weights"])) == 2
    assert market.reuse(mine, **settings).attrs["cached"]
    with pytest.raises(hetra.InvalidArgument, match="dimension must be at least 1"):
        market.search("need.json", method="subspace", dimension=0)


def test_keeping_a_market_and_finding_no_match(market, digits):
    assert market.list(tags="23").index.tolist() == ["23"]
    market.remove("23")
    assert (market.list().index.tolist(), market.check()) == (["01"], ())
    with pytest.raises(hetra.DataError, match="no learnware named '23'"):
        market.remove("23")
    foreign = 100 - digits
    assert not market.search(hetra.spec.create(foreign, exclude="digit"), bundle="bundle.db")
    assert not Path("bundle.db").exists()
    with pytest.raises(hetra.DataError, match="no match"):
        market.reuse(foreign)
    assert not market.reuse(foreign, force=True)["covered"].any()


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        RandomForestClassifier(21, random_state=0),  # an odd number, because float32 breaks ties its own way
        make_pipeline(make_column_transformer((StandardScaler(), ["decades"]), remainder="passthrough"), Ridge()),
    ],
)
def test_a_scikit_learn_model_keeps_its_predictions_and_is_never_pickled(onnx, cli, life, model):
    inputs = life[["log_gdp", "decades"]]
    regresses = "Ridge" in str(model)
    model.fit(inputs, life["life_expectancy"] if regresses else np.where(life["life_expectancy"] > 60, "long", "short"))
    market = hetra.Market("m.db")
    market.add("theirs", model, hetra.spec.create(life, columns=["decades", "log_gdp"]))
    found = market.reuse(life)["prediction"].tolist()
    assert found == (pytest.approx(model.predict(inputs), rel=1e-5) if regresses else model.predict(inputs).tolist())
    assert cli("market", "check", "m.db")["ok"]
    with pytest.raises(hetra.DataError, match="the column 'year', which the model does not take"):
        market.add("other", model, hetra.spec.create(life, columns=["decades", "log_gdp", "year"]))
    with pytest.raises(hetra.DataError, match="pickle"):
        market.add("pickled", b"\x80\x04N.", hetra.spec.create(DIGITS, size=2))


def test_a_specification_is_drawn_over_its_rows(life):
    spec = hetra.spec.create(life, exclude="country", size=12)
    rows, points = spec.plot(life, columns=["log_gdp", "life_expectancy"]).axes[0].collections
    assert len(rows.get_offsets()) == len(life)
    assert points.get_offsets().tolist() == spec.points[["log_gdp", "life_expectancy"]].to_numpy().tolist()
    assert spec.plot(life).axes[0].get_xlabel() == "First principal axis"
