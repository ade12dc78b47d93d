"""What scripts/wheel-check runs once the wheel is installed: `alone`, or the name of an extra."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

import hetra

PACKAGE = Path(hetra.__file__).parent
FORMULA = "life_expectancy ~ log_gdp + decades + (decades | country)"


def command(*words):
    """Its JSON, or else its message."""
    done = subprocess.run(["hetra", *words, "--json"], capture_output=True, text=True, check=False)
    return json.loads(done.stdout) if done.returncode == 0 else done.stderr


def lacking(library):
    return "not found" in subprocess.check_output(["ldd", library], text=True)


def regression():
    fit = command("diffs", "fit", "gapminder.csv", "--formula", FORMULA, "-o", "life.json", "--report", "life.html")
    assert len(fit["domains"]) == 142
    assert abs(hetra.diffs.fit(pd.read_csv("gapminder.csv"), FORMULA).log_likelihood - fit["log_likelihood"]) < 1e-3
    assert command("diffs", "predict", "life.json", "gapminder.csv", "-o", "life.csv")["rows"] == 1704
    assert "<svg" in Path("life.html").read_text()


def market():
    digits = pd.read_csv("digits.csv")
    for model, classes in {"svm": [0, 1, 2], "linear-svm": [3, 4, 5], "forest": [6, 7, 8, 9]}.items():
        theirs = digits.head(1200).query("digit in @classes", local_dict={"classes": classes})
        trained = hetra.train(theirs, target="digit", model=model)
        hetra.Market("market.db").add(model, trained, hetra.spec.create(theirs, exclude="digit"))
    mine = digits.iloc[1200:]
    mine.to_csv("mine.csv", index=False)
    assert command("reuse", "market.db", "mine.csv", "-o", "found.csv")["match"]
    assert (pd.read_csv("found.csv")["prediction"].to_numpy() == mine["digit"]).mean() > 0.85


def alone():
    assert not list(Path("/usr/lib").glob("*/libgomp.so*")), "the root is not bare"
    regression()
    market()
    units = ["spec", "create", "gapminder.csv", "--columns", "year", "--unit", "year=year", "-o", "years.json"]
    assert command(*units)["units"] == {"year": "year"}
    assert "hetra[parquet]" in command("diffs", "simulate", "-o", "table.parquet")
    assert "hetra[onnx]" in add_onnx()
    modules = [file for file in (PACKAGE / "lib").rglob("*") if file.suffix == ".so" or os.access(file, os.X_OK)]
    need_extras = {"arrow.so", "dataset.so", "cuda.so"}  # whose own checks show that they then load
    assert {file.name for file in modules if file.is_file() and lacking(file)} <= need_extras
    assert {"x86-64-v3.so", "x86-64-v4.so"} <= {file.name for file in modules} or os.uname().machine != "x86_64"
    listed = (PACKAGE / "licences/README.md").read_text()
    assert [file for file in (PACKAGE.parent / "hetra.libs").iterdir() if file.name not in listed] == []


def parquet():
    command("diffs", "simulate", "-o", "table.parquet")
    assert command("diffs", "fit", "table.parquet", "--formula", "y ~ x0 + (1 | domain)")["rows"] == 5000
    pd.read_parquet("table.parquet").to_parquet("folder", partition_cols=["subgroup"])
    assert command("diffs", "fit", "folder", "--formula", "y ~ x0 + (1 | domain)")["rows"] == 5000


def add_onnx():
    digits = pd.read_csv("digits.csv")
    hetra.spec.create(digits[["r3c3", "r4c4", "r5c5"]]).save("three.json")
    return command("market", "add", "onnx.db", "--name", "labels", "--model", "labels.onnx", "--spec", "three.json")


def onnx():
    assert add_onnx()["model_format"] == "onnx"


def cuda():
    assert not lacking(PACKAGE / "lib/hetra/cuda.so")


{check.__name__: check for check in (alone, parquet, onnx, cuda)}[sys.argv[1]]()
