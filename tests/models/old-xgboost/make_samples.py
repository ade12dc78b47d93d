"""Writes the files of the installed XGBoost, with its own answers. Run it with 1.2.1 and with 1.5.2."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

FOLDER = Path(__file__).parent
random = np.random.default_rng(0)
x = np.c_[random.normal(size=(120, 2)).round(1), random.integers(0, 3, 120)]
y = x[:, 0] + x[:, 1] * (x[:, 2] == 0) + random.normal(size=120)
pd.DataFrame(x, columns=["a", "b", "k"]).to_csv(FOLDER / "rows.csv", index=False)
SMALL = {"max_depth": 2, "n_jobs": 1}


def record(name, model, **columns):
    path = FOLDER / f"{name}-{xgboost.__version__}"
    model.save_model(f"{path}.json")
    answers = {column: values[:12].astype(float).round(7).tolist() for column, values in columns.items()}
    Path(f"{path}.expected.json").write_text(json.dumps(answers) + "\n")


parallel = xgboost.XGBRegressor(n_estimators=30, num_parallel_tree=2, learning_rate=0.8, subsample=0.7, **SMALL)
parallel.fit(x[:80], y[:80], eval_set=[(x[80:], y[80:])], early_stopping_rounds=2, verbose=False)
record("parallel", parallel, prediction=parallel.predict(x))
if xgboost.__version__ < "1.3":
    settings = {"objective": "binary:logitraw", "base_score": 0.3, "max_depth": 2}
    booster = xgboost.train(settings, xgboost.DMatrix(x, y > 0), 2)
    record("logitraw", booster, p_1=1 / (1 + np.exp(-booster.predict(xgboost.DMatrix(x)))))
else:
    words = xgboost.XGBClassifier(n_estimators=2, **SMALL).fit(x, np.where(y > 0, "yes", "no"))
    record("words", words, p_yes=words.predict_proba(x)[:, 1])
    missing = xgboost.XGBRegressor(n_estimators=3, missing=0, **SMALL).fit(x, y)
    record("missing", missing, prediction=missing.predict(x))
