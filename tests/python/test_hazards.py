"""A market with a wrong model gives the same answers from its file, its server, a bundle and a predictor."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from conftest import BUILD, ROOT, Tensor, needs
from scipy.special import expit
from served import TOKEN, Server
from sklearn.metrics import log_loss, roc_auc_score

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")


def site(seed, rows=1500):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)).round(2), columns=["speed", "age", "mass"])
    return table, (random.random(rows) < expit(2 * table["speed"] + table["age"] - 4)).astype(int)


def add_sites(market, sound):
    """The model with swapped classes is of the user's own rows, so the search prefers it."""
    for name, seed in {"swapped": 0, **{f"site {k}": k for k in range(1, sound + 1)}}.items():
        table, y = site(seed)
        model = xgboost.XGBClassifier(n_estimators=15, max_depth=2, n_jobs=1).fit(table, y if seed else 1 - y)
        market.add(name, model, hetra.spec.create(table, size=20))
    return market


def test_every_way_in_leaves_out_the_same_model(tmp_path, monkeypatch):
    needs((BUILD / "lib/hetra/http/server.so").exists(), "libmicrohttpd")
    market = add_sites(hetra.Market("m.db"), 9)
    table, y = site(0)
    with pytest.warns(hetra.Note, match="'swapped' is left out.*as if the classes were swapped"):
        found = market.reuse(table, probabilities=True, save="predictor")
    assert found.attrs["left_out"] == ["swapped"]
    assert "swapped" not in [*found["learnware"], *(each["name"] for each in found.attrs["learnwares"])]
    truth = 2 * table["speed"] + table["age"]
    assert roc_auc_score(y, found["p_1"]) > roc_auc_score(y, truth) - 0.03
    assert found.equals(market.reuse(table, probabilities=True, names=["site *"]))
    assert hetra.predict("predictor", table, probabilities=True).equals(found)
    market.search(hetra.spec.create(table), bundle="bundle.db")
    # A bundle, which is also what a server sends, has fewer models to take the wrong one's place.
    bundled = hetra.Market("bundle.db").reuse(table, probabilities=True)
    assert bundled.attrs["left_out"] == ["swapped"]
    assert log_loss(y, bundled["p_1"]) < 1.02 * log_loss(y, found["p_1"])

    known = {"labelled": table.assign(y=y)[:100], "target": "y", "probabilities": True}
    corrected = market.reuse(table, **known)
    assert log_loss(y, corrected["p_1"]) < 1.02 * log_loss(y, found["p_1"])
    monkeypatch.setenv("HETRA_TOKEN", TOKEN)
    with Server(tmp_path) as server:
        served = hetra.Market(server.url)
        assert served.reuse(table, probabilities=True).equals(bundled)
        again = served.reuse(table, save="served", **known)
    assert again.equals(corrected)
    assert (again.attrs["left_out"], again.attrs["learnwares"]) == (["swapped"], corrected.attrs["learnwares"])
    assert hetra.predict("served", table, probabilities=True).equals(corrected)


def test_ten_negative_labels_do_not_bring_in_models_of_a_commoner_outcome():
    market = hetra.Market.from_bytes()
    for seed in range(8):
        table = site(seed)[0] + (0.3 if seed else 0)
        y = (np.random.default_rng(100 + seed).random(len(table)) < (0.1 if seed else 0.005)).astype(int)
        model = xgboost.XGBClassifier(n_estimators=5, max_depth=1, n_jobs=1).fit(table, y)
        market.add(f"site {seed}", model, hetra.spec.create(table, size=20))
    table = site(0)[0]
    without = market.reuse(table, probabilities=True)["p_1"].mean()
    assert without < 0.02
    labelled = market.reuse(table, labelled=table.assign(y=0)[:10], target="y", probabilities=True)
    assert labelled["p_1"].mean() < 1.1 * without


def test_two_models_that_contradict_each_other_stop_until_labels_decide():
    market = add_sites(hetra.Market.from_bytes(), 1)
    table, y = site(0)
    with pytest.raises(hetra.DataError, match="contradict each other"):
        market.reuse(table)
    found = market.reuse(table, labelled=table.assign(y=y)[:200], target="y", probabilities=True)
    alone = market.reuse(table[:200], names=["site 1"], probabilities=True)["p_1"]
    assert found.attrs["left_out"] == ["swapped"]
    assert found.attrs["model_log_loss"] == {"site 1": pytest.approx(log_loss(y[:200], alone))}
    assert found.attrs["model_auc"] == {"site 1": pytest.approx(roc_auc_score(y[:200], alone))}


def test_a_levels_names_may_be_a_mapping_and_may_be_the_targets():
    table, y = site(1)
    table["sex"] = np.where(table.pop("age") > 0, "male", "female")
    market = hetra.Market.from_bytes()
    market.add("m", hetra.train(table.assign(y=y), target="y"), hetra.spec.create(table))
    mine = table.replace({"male": "M", "female": "F"})
    names = {"sex": {"M": "male", "F": "female"}, "y": {"alive": 0, "dead": 1}}
    found = market.reuse(mine, labelled=mine.assign(y=np.where(y, "dead", "alive"))[:50], target="y", rename=names)
    assert found.equals(market.reuse(table, labelled=table.assign(y=y)[:50], target="y"))


def test_a_tensor_of_a_type_that_numpy_lacks_is_converted():
    class Brain(Tensor):
        dtype = "torch.bfloat16"

        def __dlpack__(self, **options):
            raise BufferError

        def float(self):
            return Tensor(self.array)

    rows = site(0)[0].to_numpy(np.float32)
    assert hetra.spec.create(Brain(rows)).to_bytes() == hetra.spec.create(Tensor(rows)).to_bytes()


@pytest.mark.parametrize("name", ["predictor-1-classes", "predictor-2-classes"])
def test_a_stored_correction_of_classes_keeps_its_probabilities(name):
    expected = pd.read_csv(ROOT / f"tests/formats/{name}.csv")
    found = hetra.predict(ROOT / f"tests/formats/{name}.bin", expected, probabilities=True)
    assert found["p_1"].to_numpy() == pytest.approx(expected["p_1"], abs=1e-10)
