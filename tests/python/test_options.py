"""Every option of every job reaches the command line, Python, C and Fortran, and means the same in each."""

import inspect
import json
import os
import shutil
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from conftest import BUILD, network

import hetra
from hetra._options import JOBS

SITE = {"domain": "Site", "response": "y"}
FIT = SITE | {"varying": ["x"]}
COUNTS = {"formula": "code ~ x + (1 | Site)", "family": "poisson"}
KNOWN = FIT | {"noise_variance": 0.02, "effect_variance": 0.01}
PAIRS = KNOWN | {"method": "pairwise"}
SPEC = {"columns": ["x", "Body mass", "code"], "size": 6, "steps": 6}
TRAIN = {"target": "y", "columns": ["x", "code"]}
FOREST = TRAIN | {"model": "forest", "trees": 2}
SUBSPACE = {"method": "subspace", "sweeps": 4, "dimension": 2, "force": True}
LATIN = {"encoding": "Windows-1252"}

# By job and option: the other options, a value that changes the result, and perhaps other files.
MATCHING = {
    "method": ({"force": True, "sweeps": 4}, "subspace"),
    "tags": ({"force": True}, ["High Ground"]),
    "names": ({"force": True}, ["High*"]),
    "threshold": ({}, 0.99),
    "tolerance": ({}, 3),
    "shortlist": ({"threshold": 0}, 1),
    "dimension": (SUBSPACE, 3),
    "sweeps": (SUBSPACE, 9),
    "component_weights": (SUBSPACE, {"Body mass": 4.0}),
    "weight_penalty": (SUBSPACE, 0.5),
    "seed": (SUBSPACE | {"dimension": 5}, 3),
    "force": ({"tolerance": 1e-3}, True),
    "mix_targets": ({}, True, ["mixed.db", "all.json"]),
    "rename": ({"force": True}, {"x": "Body mass", "Body mass": "x"}),
}
BOOSTER = ["m.db", "low.json", "booster.json"]
CASES = {
    "context": {
        "device": ({}, "cpu"),
        "threads": ({}, -2),
        "gpu": ({}, -2),
        "memory": ({}, 1e-7),
        "memory_budget": ({}, 100),
    },
    "fit": {
        "formula": ({}, "y ~ x * log(`Body mass` + 9) + (1 | Site) + (1 | code)"),
        "family": (FIT | {"response": "code"}, "poisson"),
        "link": (COUNTS, "identity"),
        "zero": (COUNTS, "~ x"),
        "hurdle": (COUNTS | {"zero": "~ 1"}, True),
        "dispersion": ({"formula": "y ~ x + (1 | Site)"}, "~ Region"),
        "quadrature": (COUNTS, "5"),
        "solver": ({"formula": "y ~ x + (1 | Site) + (1 | code)"}, "krylov"),
        "weights": (FIT, "code"),
        "likelihood": (FIT | {"max_subgroups": 1}, "ml"),
        "domain": (FIT, "code"),
        "response": (FIT, "Body mass"),
        "global_": (FIT, ["Body mass", "code"]),
        "varying": (FIT, ["x", "Body mass"]),
        "categorical": (FIT | {"global_": ["code"]}, ["code"]),
        "levels": (FIT | {"global_": ["code"], "categorical": ["code"]}, {"code": ["2", "1"]}),
        "tests": (FIT, "ii"),
        "intercept": (FIT, "global"),
        "subgroups": (FIT, "Region"),
        "method": (KNOWN, "pairwise"),
        "covariance": (FIT, "unstructured"),
        "max_subgroups": (FIT, 1),
        "subgroup_count": (FIT, 3),
        "time": (SITE, "x"),
        "errors": (SITE | {"time": "x"}, "independent"),
        "max_rounds": (FIT, 1),
        "bootstrap": (FIT, 50),
        "noise_variance": (KNOWN, 0.5),
        "effect_variance": (KNOWN, 0.5),
        "significance": (PAIRS, 0.9),
        "correction": (PAIRS | {"significance": 0.9}, "bonferroni"),
        "seed": (SITE | {"max_subgroups": 2}, 5, ["many.csv"]),
        "encoding": (FIT, LATIN["encoding"], ["latin.csv"]),
    },
    "predict": {"level": ({}, "population"), "encoding": ({}, LATIN["encoding"], ["t.csv", "latin.csv"])},
    "spec": {
        "columns": (SPEC, ["x", "Body mass"]),
        "exclude": ({"size": 6, "steps": 6}, ["Site", "Body mass"]),
        "categorical": (SPEC, ["code"]),
        "size": (SPEC, 4),
        "unit": (SPEC | {"columns": ["x", "Body mass"]}, {"Body mass": "kg"}),
        "gamma": (SPEC, 0.25),
        "scale": (SPEC, "none"),
        "weights": (SPEC, "simplex"),
        "min_support": (SPEC, 0),
        "steps": (SPEC, 0),
        "exact_rows": (SPEC, 50),
        "precision": (SPEC, "float32"),
        "seed": (SPEC, 1),
        "person": (SPEC, "Site"),
        "encoding": (SPEC | {"columns": ["x", "Region"]}, LATIN["encoding"], ["latin.csv"]),
    },
    "compare": {"blend_kernels": ({}, True)},
    "train": {
        "target": (TRAIN, "Region"),
        "columns": (TRAIN, ["Body mass"]),
        "exclude": ({"target": "y"}, ["Site"]),
        "categorical": (TRAIN, ["code"]),
        "model": (TRAIN, "linear-svm"),
        "task": ({"target": "code", "columns": ["x"]}, "regression"),
        "cost": (TRAIN, 7),
        "trees": (FOREST, 3),
        "max_membership": (FOREST, 1),
        "seed": (FOREST, 1),
        "encoding": (TRAIN | {"target": "Region"}, LATIN["encoding"], ["latin.csv", "out.json"]),
    },
    "add": {
        "name": ({"name": "a"}, 'It\'s "New" = https://Example.org/A b'),
        "columns": ({"name": "a"}, ["x", "Body mass"], ["m.db", "nameless.json", "low.model"]),
        "tags": ({"name": "a"}, ["One, Two", "Three"]),
        "description": ({"name": "a"}, "  y ~ X + (1 | Site) "),
        "replace": ({"name": "Low"}, True),
        "target": ({"name": "a"}, "Net yield"),
        "classes": ({"name": "a"}, ["No way", "Yes"], BOOSTER),
        "target_unit": ({"name": "a"}, "EUR/m2"),
        "licence": ({"name": "a"}, "CC-BY-4.0"),
        "allow_rows": ({"name": "a"}, True, ["m.db", "low.json", "rows.model"]),
        "inputs": ({"name": "a"}, ["x", "Body mass"], BOOSTER),
        "levels": ({"name": "a"}, {"x": ["3", "0", "1"]}, BOOSTER),
        "values": ({"name": "a"}, {"x": ["9", "20"]}, BOOSTER),
        "missing_value": ({"name": "a"}, 0.5, BOOSTER),
        "fill": ({"name": "a"}, ["x"], BOOSTER),
        "rounds": ({"name": "a"}, "best", ["m.db", "low.json", "stopped.json"]),
        "output": ({"name": "a"}, "logit", ["m.db", "low.json", "one.onnx"]),
        "first_input": ({"name": "a", "allow_rows": True}, 0, ["m.db", "low.json", "open.libsvm"]),
    },
    "list": {"tags": ({}, ["High Ground"]), "names": ({}, ["Lo*"])},
    "search": MATCHING | {"target": ({}, "Other"), "columns": ({}, ["x", "Body mass"], ["m.db", "nameless.json"])},
    "reuse": MATCHING
    | {
        "columns": ({"force": True}, ["x"]),
        "exclude": ({"force": True}, ["Body mass"]),
        "combine": ({}, "average"),
        "mix_targets": ({}, True, ["mixed.db", "t.csv"]),
        "disagreement": ({"mix_targets": True}, float("inf"), ["mixed.db", "t.csv"]),
        "target": ({}, "y", ["m.db", "t.csv", "t.csv"]),
        "encoding": ({}, LATIN["encoding"], ["m.db", "header.csv"]),
        "unit": ({"force": True}, {"Body mass": "lb"}),
        "probabilities": ({"target": "y"}, True, ["m.db", "t.csv", "t.csv"]),
        "intervals": ({"target": "y"}, True, ["m.db", "t.csv", "t.csv"]),
        "save": ({}, "saved file"),
    },
    "apply": {
        "probabilities": ({}, True),
        "intervals": ({}, True),
        "encoding": ({}, LATIN["encoding"], ["predictor", "header.csv"]),
    },
}
# Each table is readable, or reads otherwise, only with its option.
READING = {
    "na": (["?"], "gaps.csv"),
    "decimal": (".", "grouped.csv"),
    "date_order": ("mdy", "dates.csv"),
    "sheet": ("Data", "book.xlsx"),
    "fractions": (True, "percent.xlsx"),
    "keep_totals": (True, "totals.csv"),
}
for name, (value, file) in READING.items():
    CASES["fit"][name] = (FIT, value, [file])
    CASES["predict"][name] = ({}, value, ["t.csv", file])
    CASES["spec"][name] = (SPEC, value, [file])
    CASES["train"][name] = (TRAIN, value, [file, "out.json"])
    CASES["reuse"][name] = ({"force": True, "target": "y"}, value, ["m.db", file, file])
    CASES["apply"][name] = ({}, value, ["predictor", file])
del CASES["predict"]["keep_totals"], CASES["apply"]["keep_totals"]
CASES["predict"]["date_order"] = ({}, "mdy", ["dated.csv", "dates.csv"])
for name, value in {"numeric_ids": True, "spellings": "keep"}.items():
    CASES["fit"][name] = (FIT, value, ["ids.csv"])
    CASES["predict"][name] = ({}, value, ["numbered.csv", "ids.csv"])
    CASES["spec"][name] = (SPEC | {"categorical": ["code"]}, value, ["ids.csv"])
    CASES["train"][name] = (TRAIN | {"categorical": ["code"]}, value, ["ids.csv", "out.json"])
    CASES["reuse"][name] = ({"force": True}, value, ["codes.db", "ids.csv"])
    CASES["apply"][name] = ({}, value, ["codes.predictor", "ids.csv"])
# A learnware's levels take any spelling by themselves.
CASES["reuse"]["numeric_ids"][0]["spellings"] = CASES["apply"]["numeric_ids"][0]["spellings"] = "keep"
FILES = {
    "fit": ["t.csv"],
    "predict": ["t.csv", "t.csv"],
    "spec": ["t.csv"],
    "compare": ["low.json", "all.json"],
    "train": ["t.csv", "out.json"],
    "add": ["m.db", "low.json", "low.model"],
    "list": ["m.db"],
    "search": ["m.db", "all.json"],
    "reuse": ["m.db", "t.csv"],
    "apply": ["predictor", "t.csv"],
}
FAILED = "failed"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    random = np.random.default_rng(1)
    site = np.repeat(np.arange(12), 15)
    table = pd.DataFrame({"Site": [f"S{s}" for s in site], "Region": np.where(site < 6, "Nörd", "Süd")})
    table["x"] = random.normal(size=180) + 5 * (site >= 6)
    table["Body mass"] = random.normal(size=180) + table["x"]
    table["code"] = random.integers(0, 4, 180)
    table["y"] = 3 * (site % 2) + random.normal(0, 0.1, 12)[site] + table["x"] + random.normal(0, 0.15, 180)
    table.to_csv(folder / "t.csv", index=False)
    table.assign(Site=table["Site"] + "é").to_csv(folder / "latin.csv", index=False, encoding="cp1252")
    table.rename(columns={"Region": "Région"}).to_csv(folder / "header.csv", index=False, encoding="cp1252")
    for name, cell in [("gaps", "?"), ("grouped", "1,000")]:
        table.assign(x=[cell, *table["x"][1:]]).to_csv(folder / f"{name}.csv", index=False)
    table.assign(x=[f"{1 + k % 11:02}/{1 + k % 2:02}/1970" for k in range(180)]).to_csv(
        folder / "dates.csv", index=False
    )
    table.assign(x=pd.date_range("1970-01-01", periods=180)).to_csv(folder / "dated.csv", index=False)
    with pd.ExcelWriter(folder / "book.xlsx") as book:
        table[["y"]].to_excel(book, sheet_name="Cover", index=False)
        table.to_excel(book, sheet_name="Data", index=False)
    numbered = table.assign(Site=site)
    numbered.to_csv(folder / "numbered.csv", index=False)
    padded = numbered.assign(**{name: "0" + numbered[name].astype(str) for name in ("Site", "code")})
    pd.concat([numbered[::2], padded[1::2]]).to_csv(folder / "ids.csv", index=False)
    table.assign(Region=[*table["Region"][1:], "Total"]).to_csv(folder / "totals.csv", index=False)
    with pd.ExcelWriter(folder / "percent.xlsx", engine="openpyxl") as book:
        table.to_excel(book, index=False)
        for cell in book.sheets["Sheet1"]["C"]:
            cell.number_format = "0%"
    # A seed only chooses the sample, which takes over 2,000 domains.
    many = np.repeat(np.arange(2400), 3)
    y = 4 * (many % 2) + random.normal(size=2400)[many] + random.normal(size=7200)
    pd.DataFrame({"Site": many, "y": y}).to_csv(folder / "many.csv", index=False)

    market = hetra.Market(folder / "m.db")
    both = ["Body mass", "x"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hetra.Note)
        for name, rows, columns in [("Low", site < 6, both), ("High", site >= 6, both), ("High x", site >= 9, ["x"])]:
            model = hetra.train(table[rows], target="y", columns=columns)
            spec = hetra.spec.create(
                table[rows], columns=columns, size=8, unit={"Body mass": "kg"} if columns == both else {}
            )
            market.add(name, model, spec, tags=["High Ground"] if name == "High" else [])
            model.save(folder / f"{name.lower()}.model")
            spec.save(folder / f"{name.lower()}.json")
        # It is the best for none of the user's points, so only a longer shortlist has it.
        far = table[site < 6].assign(x=table["x"] - 4)
        market.add("Far", hetra.train(far, target="y", columns=both), hetra.spec.create(far, columns=both, size=8))
        hetra.spec.create(table, columns=both, size=10).save(folder / "all.json")
        market.reuse(table[both], labelled=table[[*both, "y"]], target="y", save=folder / "predictor")
        booster = xgboost.train(
            {"objective": "binary:logistic"}, xgboost.DMatrix(table[both].to_numpy(), table["y"] > 4), 4
        )
        booster.save_model(folder / "booster.json")
        booster.set_attr(best_iteration="0")
        booster.save_model(folder / "stopped.json")
        mixed = hetra.Market(folder / "mixed.db")
        for name, factor in [("y", 1), ("same", 1), ("large", 1000)]:
            model = hetra.train(table.assign(**{name: factor * table["y"]}), target=name, columns=both)
            mixed.add(name, model, folder / "all.json")
        for name in ("t", "numbered", "dated"):
            hetra.diffs.fit(folder / f"{name}.csv", **FIT).save(folder / f"{name}.csv.json")
        coded = {"columns": ["x", "code"], "categorical": ["code"]}
        codes = hetra.Market(folder / "codes.db")
        codes.add("Codes", hetra.train(table, target="y", **coded), hetra.spec.create(table, size=8, **coded))
        codes.reuse(table, save=folder / "codes.predictor")
    (folder / "one.onnx").write_bytes(network(np.ones((2, 1))))
    (folder / "open.libsvm").write_text("svm_type epsilon_svr\nkernel_type linear\ntotal_sv 1\nrho 0\nSV\n1 1:1\n")
    old = json.loads((Path(__file__).parents[1] / "formats/svm-1.json").read_text())
    (folder / "rows.model").write_text(json.dumps(old | {"columns": both, "classes": []}))
    nameless = json.loads((folder / "low.json").read_text())
    (folder / "nameless.json").write_text(json.dumps(nameless | {"columns": []}))
    return folder


def typed(job, options):
    """Names and values as they are typed."""
    for keyword, value in options.items():
        name, kind = JOBS[job][keyword]["name"], JOBS[job][keyword]["type"]
        if kind == "weights":
            yield from ((name, f"{column}={weight}") for column, weight in value.items())
        elif kind == "pairs":
            yield from (
                (name, f"{key}={text if isinstance(text, str) else ','.join(text)}") for key, text in value.items()
            )
        elif kind == "texts":
            yield from ((name, text) for text in value)
        else:
            yield name, ", ".join(value) if kind == "columns" else str(value)


def command_line(job, context, options, files):
    pairs = [*typed("context", context), *typed(job, options)]
    flags = [f"--{name}" if value == "True" else f"--{name}={value}" for name, value in pairs]
    first, *others = files
    words = {
        "fit": ["diffs", "fit", first],
        "predict": ["diffs", "predict", f"{first}.json", *others],
        "spec": ["spec", "create", first, "-o", "out.json"],
        "compare": ["spec", "compare", *files],
        "train": ["train", first, "-o", *others],
        "add": ["market", "add", first, *(f"--{k}={v}" for k, v in zip(["spec", "model"], others, strict=False))],
        "list": ["market", "list", first],
        "search": ["market", "search", *files],
        "reuse": ["reuse", *files[:2], *(f"--labelled={file}" for file in files[2:])],
        "apply": ["predict", *files],
    }[job]
    done = subprocess.run([BUILD / "bin/hetra", *words, *flags, "--json"], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return FAILED
    if job == "add":
        return command_line("list", {}, {}, [first])
    found = json.loads(done.stdout)
    rows = (
        found.get("predictions", [])
        if job != "predict"
        else [{"prediction": row["prediction"]} for row in found["predictions"]]
    )
    return found | {
        "predictions": [row["prediction"] for row in rows],
        "doubt": [row["upper"] for row in rows if "upper" in row],
    }


def python(job, context, options, files):
    on = hetra.Context(**context)
    first, *others = files
    market = hetra.Market(first, context=on)

    def predicted(frame):
        return frame.attrs | {
            "predictions": frame["prediction"].tolist(),
            "doubt": list(frame.get("upper", [])) if job != "predict" else [],
        }

    def train():
        model = hetra.train(first, **options)
        model.save(*others)
        return model.details

    def listed(**filters):
        frame = market.list(**filters).reset_index().astype(object)
        return {"learnwares": frame.where(frame.notna(), None).to_dict("records")}

    def add():
        market.add(model=others[1], spec=others[0], **options)
        return listed()

    run = {
        "fit": lambda: hetra.diffs.fit(first, context=on, **options).details,
        "predict": lambda: predicted(hetra.diffs.load(f"{first}.json").predict(*others, **options)),
        "spec": lambda: hetra.spec.create(first, context=on, **options).details,
        "compare": lambda: hetra.spec.compare(*map(hetra.spec.load, files), **options),
        "train": train,
        "add": add,
        "list": lambda: listed(**options),
        "search": lambda: market.search(*others, **options).details,
        "reuse": lambda: predicted(market.reuse(others[0], labelled=[*others, None][1], **options)),
        "apply": lambda: predicted(hetra.predict(first, *others, context=on, **options)),
    }[job]
    try:
        return run()
    except hetra.Error:
        return FAILED


def caller(language):
    def as_text(job, options):
        return " ".join(f"{name}={json.dumps(value)}" for name, value in typed(job, options))

    def run(job, context, options, files):
        command = [BUILD / f"bin/hetra_test_jobs_{language}", job, as_text("context", context), as_text(job, options)]
        done = subprocess.run([*command, *files], capture_output=True, text=True, check=False)
        assert done.returncode in (0, 1), done.stderr
        if done.returncode != 0:
            return FAILED
        printed, *values = done.stdout.splitlines()
        rows = [[float(value) for value in line.split()] for line in values]
        doubt = [row[3] for row in rows if len(row) == 4]
        return json.loads(printed) | {"predictions": [row[0] for row in rows], "doubt": doubt}

    return run


def outcome(inputs, front_end, job, context, options, files):
    """Without what only some front ends give, and the notes' texts, which name options and files in their own way."""
    shutil.copytree(inputs, ".", dirs_exist_ok=True)
    saved = Path(options.get("save", "nothing"))
    saved.unlink(missing_ok=True)
    found = front_end(job, context, options, files)
    if found == FAILED:
        return found
    unlike = {"seconds", "domains", "inner_product", "notes", "stop_reason"}
    found = {"predictions": [], "doubt": []} | {key: value for key, value in found.items() if key not in unlike}
    found["predictions"] = [None if pd.isna(value) else value for value in found["predictions"]]
    if job == "add":
        # Each front end adds it at another moment.
        found["learnwares"] = [each | {"added": None} for each in found["learnwares"]]
        found["weights"] = hetra.Market(files[0]).search("all.json", mix_targets=True).details["learnwares"]
        rows = pd.read_csv("t.csv").assign(x=lambda table: table["x"].round().replace({0: 0.5, 1: np.nan}))
        found["answers"] = (
            hetra.Market(files[0])
            .reuse(rows, names=[options["name"]], force=True, probabilities=files == BOOSTER)
            .to_dict()
        )
    found["saved"] = saved.exists() and saved.read_bytes()
    return found | ({"file": Path(files[1]).read_bytes()} if job == "train" else {})


def test_every_option_has_a_case():
    # These are in test_sharing.py: noise differs from run to run, and the others show only in stored files.
    noisy = {"epsilon", "delta", "schema"}
    elsewhere = {"spec": noisy, "reuse": noisy, "fit": {"keep_rows"}, "audit": set(JOBS["audit"])}
    elsewhere["predict"] = elsewhere["apply"] = {"keep_totals"}  # which is always so in a prediction
    elsewhere["predict"] = elsewhere["predict"] | {"scale"}  # below, since it needs a link
    elsewhere["means"] = set(JOBS["means"])  # in test_tests_and_means.py
    for job in ("residuals", "simulate"):  # in test_checking.py
        elsewhere[job] = set(JOBS[job])
    elsewhere["fit_each"] = set(JOBS["fit_each"])  # in test_fit_each.py
    elsewhere["likelihood_ratio_test"] = set(JOBS["likelihood_ratio_test"])  # in test_bootstrap.py
    covered = {job: set(CASES.get(job, ())) | elsewhere.get(job, set()) for job in JOBS}
    assert covered == {job: set(each) for job, each in JOBS.items()}


@pytest.mark.filterwarnings("ignore::hetra.Note")
@pytest.mark.parametrize(("job", "option"), [(job, option) for job, cases in CASES.items() for option in cases])
def test_an_option_has_the_same_effect_in_every_front_end(inputs, cli, job, option):
    others, value, *files = CASES[job][option]
    if others.get("model") == "forest" and not cli("info")["models"]["forest_training"] and "CI" not in os.environ:
        pytest.skip("built without XGBoost")
    if job == "context":
        job, without, given = "spec", ({}, SPEC), ({option: value}, SPEC)
    else:
        without, given = ({}, others), ({}, others | {option: value})
    files = files[0] if files else FILES[job]
    expected = outcome(inputs, command_line, job, *given, files)
    assert expected != outcome(inputs, command_line, job, *without, files)
    assert expected != FAILED or given[0]
    has_fortran = (BUILD / "bin/hetra_test_jobs_fortran").exists() or "CI" in os.environ
    for front_end in [python, caller("c"), *([caller("fortran")] if has_fortran else [])]:
        assert outcome(inputs, front_end, job, *given, files) == expected


@pytest.mark.filterwarnings("ignore::hetra.Note")
def test_fortran_checks_a_fit_and_takes_its_means_as_python_does(inputs):
    """Fortran calls C, so this covers both."""
    program = BUILD / "bin/hetra_test_jobs_fortran"
    if not program.exists() and "CI" not in os.environ:
        pytest.skip("built without Fortran")
    table = inputs / "t.csv"
    hetra.diffs.fit(table, "y ~ x + Region + (1 | Site)", max_subgroups=1).save("fit.json")
    fit = hetra.diffs.load("fit.json")

    def printed(job, options):
        return subprocess.check_output([program, job, "", options, "fit.json", table], text=True).splitlines()

    for job in ("residuals", "simulate"):
        expected = getattr(fit, job)(table, replicates=30, seed=4)
        np.testing.assert_allclose(np.loadtxt(printed(job, "replicates=30 seed=4")[1:]), expected, rtol=1e-12)
    means = json.loads(printed("means", "by=Region")[0])["means"]
    assert [mean["estimate"] for mean in means] == pytest.approx(fit.means("Region").means["estimate"].tolist())


@pytest.mark.filterwarnings("ignore::hetra.Note")
def test_a_count_is_predicted_on_the_scale_of_its_logarithm(inputs, cli):
    table = inputs / "t.csv"
    fit = hetra.diffs.fit(table, **COUNTS, max_subgroups=1)
    fit.save("fit.json")
    expected = pytest.approx(np.log(fit.predict(table)["prediction"]).tolist(), abs=1e-9)
    assert fit.predict(table, scale="link")["prediction"].tolist() == expected
    rows = cli("diffs", "predict", "fit.json", table, "--scale", "link")["predictions"]
    assert [row["prediction"] for row in rows] == expected


def test_an_error_names_an_option_as_its_front_end_spells_it(inputs, cli):
    table = inputs / "t.csv"
    flags = ["--domain", "Site", "--response", "y", "--significance", 0.1]
    assert cli("diffs", "fit", table, *flags) == "--significance and --correction need --method pairwise"
    with pytest.raises(hetra.InvalidArgument, match=r"^significance and correction need method='pairwise'$"):
        hetra.diffs.fit(table, **SITE, significance=0.1)
    with pytest.raises(hetra.InvalidArgument, match=r"^the option 'max_subgroups' takes a number"):
        hetra.diffs.fit(table, **SITE, max_subgroups="many")
    with pytest.raises(hetra.DataError, match="as in encoding='windows-1252'"):
        hetra.diffs.fit(inputs / "latin.csv", **SITE)
    with pytest.raises(hetra.DataError, match="force=True predicts"):
        hetra.Market(inputs / "m.db").reuse(table, tolerance=1e-3)
    command = [BUILD / "bin/hetra_test_jobs_c", "fit", "", "domain=Site response=y noise-variance=1", table]
    message = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert message == "give both noise-variance and effect-variance, or neither\n"


def test_python_shows_the_options_and_refuses_others(life):
    parameters = inspect.signature(hetra.Market.search).parameters
    assert set(JOBS["search"]) < set(parameters)
    assert parameters["method"].annotation == "Literal['mixture', 'subspace']"
    assert "size: The most points in the specification (by default 50)" in hetra.spec.create.__doc__
    with pytest.raises(TypeError, match="unexpected keyword argument 'sise'"):
        hetra.spec.create(life, sise=3)


def test_a_name_in_a_python_list_may_hold_a_comma(life):
    table = life.rename(columns={"log_gdp": "GDP, log"})
    assert hetra.spec.create(table, columns=["GDP, log"], size=3).details["columns"] == ["GDP, log"]
