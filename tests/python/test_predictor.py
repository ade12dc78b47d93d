"""A reuse that is kept, as a file and as a scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

import hetra
from hetra.sklearn import MarketClassifier, MarketRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")

INPUTS = ["log_gdp", "decades"]


@pytest.fixture
def market(life):
    made = hetra.Market("m.db")
    rows = life.assign(long=np.where(life["life_expectancy"] > 60, "yes", "no"))
    for name, own in [("a", rows[:400]), ("b", rows[400:800])]:
        for target in ("life_expectancy", "long"):
            made.add(
                f"{target} {name}",
                hetra.train(own, target=target, columns=INPUTS),
                hetra.spec.create(own[INPUTS]),
                target=target,
            )
    return made


def test_a_predictors_file_is_the_command_lines(cli, market, life):
    mine = life[INPUTS][1200:]
    mine.to_csv("mine.csv", index=False)
    expected = cli("reuse", "m.db", "mine.csv", "--target", "long", "--probabilities", "--save", "cli.bin")[
        "predictions"
    ]
    predictor = market.predictor(mine, target="long")
    predictor.save("python.bin")
    assert cli("predict", "python.bin", "mine.csv", "--probabilities")["predictions"] == [
        pytest.approx(row) for row in expected
    ]
    for each in (predictor, pickle.loads(pickle.dumps(predictor)), "cli.bin"):
        found = hetra.predict(each, mine[::50], probabilities=True)
        assert found.index.equals(mine.index[::50])
        assert found.to_dict("records") == [pytest.approx(row) for row in expected[::50]]


def test_the_regressor_fits_with_all_some_or_no_labels(market, life):
    X, y = life[INPUTS][1200:], life["life_expectancy"][1200:] + 20
    estimator = MarketRegressor(market, target="life_expectancy")
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    assert (
        clone(estimator).fit(X).predict(X).tolist() == market.reuse(X, target="life_expectancy")["prediction"].tolist()
    )
    assert clone(estimator).fit(X).score(X, y) < 0
    estimator.fit(X, y.where(np.arange(len(y)) % 25 == 0))
    assert estimator.score(X, y) > 0.55
    lower, upper = estimator.predict_interval(X).T
    assert y.between(lower, upper).mean() > 0.85
    estimator.save("p")
    for copy in (load("p"), pickle.loads(pickle.dumps(estimator))):
        assert copy.predict(X[:5]) == pytest.approx(estimator.predict(X.to_numpy())[:5])
    search = GridSearchCV(estimator, {"combine": ["route", "blend"]}, cv=KFold(2, shuffle=True, random_state=0))
    assert search.fit(X, y).best_params_ == {"combine": "blend"}


@pytest.mark.parametrize("labels", [("no", "yes"), ("NO", "YES"), (0, 1), (False, True)])
def test_the_classifier_answers_in_the_users_own_labels(market, life, labels):
    X = life[INPUTS][1200:]
    y = np.array(labels)[(life["life_expectancy"][1200:] > 60).astype(int)]
    estimator = MarketClassifier("m.db", target="long")
    assert cross_val_score(estimator, X, y, cv=2, scoring="roc_auc").min() > 0.85
    estimator.fit(X, y)
    assert estimator.classes_.tolist() == list(labels)
    assert (estimator.classes_[estimator.predict_proba(X).argmax(axis=1)] == estimator.predict(X)).all()
    assert estimator.score(X, y) > 0.8


def test_an_estimator_of_the_wrong_kind_is_named(market, life):
    with pytest.raises(hetra.DataError, match="MarketClassifier"):
        MarketRegressor(market, target="long").fit(life[INPUTS])
    with pytest.raises(hetra.DataError, match="different targets"):
        MarketRegressor(market).fit(life[INPUTS])
    renamed = pd.DataFrame({"GDP": life["log_gdp"], "decades": life["decades"]})
    assert MarketClassifier(market, target="long", rename={"GDP": "log_gdp"}).fit(renamed).predict_proba(
        renamed[:3]
    ).shape == (3, 2)


def test_an_estimator_checks_the_number_and_names_of_its_inputs(market, life):
    model = MarketClassifier(market, target="long").fit(life[INPUTS])
    right = model.predict(life[INPUTS]).tolist()
    assert model.predict(life[INPUTS[::-1]]).tolist() == model.predict(life[INPUTS].to_numpy()).tolist() == right
    for wrong, cause in [
        (life[INPUTS].to_numpy()[:, :1], "X has 1 features, but MarketClassifier is expecting 2"),
        (life[INPUTS].assign(more=1), "X has 3 features"),
        (life[INPUTS].rename(columns={"decades": "years"}), "did not have .'years'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.predict(wrong)
