"""The paths that only long tables and large models take give what the plain ones give."""

import csv
import json
import random

import pytest
from conftest import read_csv
from same_numbers import agree

FIT = "--domain domain --response y --global x --varying z --max-subgroups 1".split()
SIMULATED = "--domain domain --response y --global x* --varying z* --intercept none".split()


def untimed(result):
    return {key: value for key, value in result.items() if key != "seconds"}


def long_rows():
    draw = random.Random(1)
    for i in range(20_000):
        x, z = draw.gauss(0, 1), draw.gauss(0, 1)
        yield [f"d{i % 50}", x + z * (i % 50) / 10 + draw.gauss(0, 1), x, z]


def write_remarked(path, ending, quoting=csv.QUOTE_MINIMAL):
    """Most of its line feeds lie inside quotes, before text that looks like a row, so pieces are cut there."""
    remarks = ["plain", 'a "word", and more', "d1,1,2,3,x\n" * 12]
    with open(path, "w", newline="") as file:
        writer = csv.writer(file, lineterminator=ending, quoting=quoting)
        writer.writerow(["domain", "y", "x", "z", "remark"])
        writer.writerows([*row, remarks[i % 3] if i > 99 else "plain"] for i, row in enumerate(long_rows()))


@pytest.mark.parametrize(("ending", "quoting"), [("\n", csv.QUOTE_MINIMAL), ("\r\n", csv.QUOTE_NONNUMERIC)])
def test_text_is_read_alike_wherever_it_is_cut_and_on_any_threads(hetra, ending, quoting):
    (hetra.folder / "clean.csv").write_text("domain,y,x,z\n" + "\n".join(",".join(map(str, r)) for r in long_rows()))
    write_remarked(hetra.folder / "remarked.csv", ending, quoting)
    expected = untimed(hetra.json("diffs", "fit", "clean.csv", *FIT, "--threads", 1))
    assert expected["rows"] == 20_000
    for threads in (1, 2, 5):
        assert untimed(hetra.json("diffs", "fit", "remarked.csv", *FIT, "--threads", threads)) == expected


@pytest.mark.parametrize("threads", [1, 3])
def test_a_late_fault_has_its_line_and_the_first_of_two_is_told(hetra, threads):
    path = hetra.folder / "table.csv"
    write_remarked(path, "\n")
    text = path.read_text()
    path.write_text(text + "d1,1,2x,3,plain\n" + text.split("\n", 1)[1] + "short\n")
    line = text.count("\n") + 1
    assert f"line {line}, column 'x'" in hetra.error("diffs", "fit", path, *FIT, "--threads", threads)


def test_a_fit_without_room_for_the_reduced_domains_is_the_same(hetra):
    hetra("diffs", "simulate", "--domains", 2600, "--rows", 25, "--subgroups", 3, "-o", "table.csv")
    roomy, tight = (hetra.json("diffs", "fit", "table.csv", *SIMULATED, *more) for more in ([], ["--memory", 0.0078]))
    assert len(roomy["subgroups"]) == 3
    for key in ("subgroups", "global", "noise_variance", "domains"):
        assert agree(roomy[key], tight[key]), key


def test_a_few_domains_are_predicted_as_from_the_whole_model(hetra):
    names = ["plain", 'quo"ted', "back\\slash", "Zu\u0308rich", "7", *(f"d{k}" for k in range(5, 50))]
    with open(hetra.folder / "table.csv", "w", newline="") as file:
        rows = [[names[int(row[0][1:])], *row[1:]] for row in long_rows()][:1000]
        csv.writer(file).writerows([["domain", "y", "x", "z"], *rows])
    hetra("diffs", "fit", "table.csv", *FIT, "-o", "model.json")
    text = (hetra.folder / "model.json").read_text()
    # Laid out in another way, it can only be read whole.
    (hetra.folder / "indented.json").write_text(json.dumps(json.loads(text), indent=1))
    few = 'domain,x,z\n"quo""ted",1,2\nback\\slash,1,2\nZ\u00fcrich,1,2\n7.0,1,2\nd20,1,2\nd49,1,2\nnew,1,2\n'
    (hetra.folder / "more.csv").write_text("domain,y,x,z\nd20,9,1,2\nd21,9,1,2\nnew,9,1,2\n")
    for options, new_rows in ([], 1), (["--spellings", "keep"], 2), (["--calibrate", "more.csv"], 0):
        partly, wholly = (
            hetra.json("diffs", "predict", model, "-", *options, stdin=few) for model in ("model.json", "indented.json")
        )
        assert partly == wholly
        assert partly["new_domain_rows"] == new_rows
    (hetra.folder / "model.json").write_text(text[: text.rindex("\n{") + 1])
    assert "cut off" in hetra.error("diffs", "predict", "model.json", "-", stdin=few)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_linear_svm_ends_where_its_objective_is_flat(hetra, task):
    """The objective is |w|^2 / 2 + b^2 / 2 + C sum loss^2, on centred inputs and a standardised target."""
    rows = [[y if task == "regression" else int(y > 1), x, z] for _, y, x, z in list(long_rows())[:3000]]
    (hetra.folder / "table.csv").write_text("y,x,z\n" + "\n".join(",".join(map(str, row)) for row in rows))
    assert hetra.json("train", "table.csv", "--target", "y", "--model", "linear-svm", "-o", "m.json")["converged"]
    model = json.loads((hetra.folder / "m.json").read_text())
    decision = model["decisions"][0]
    table = read_csv(hetra.folder / "table.csv")
    inputs = [
        [(float(r[c]) - o) / s for c, o, s in zip("xz", model["offset"], model["scale"], strict=True)] for r in table
    ]
    means = [sum(column) / len(rows) for column in zip(*inputs, strict=True)]
    mean = sum(row[0] for row in rows) / len(rows)
    unit = (sum((row[0] - mean) ** 2 for row in rows) / len(rows)) ** 0.5 if task == "regression" else 1

    def slopes(weights, bias):
        total = [weight / unit for weight in weights]
        for row, values in zip(table, inputs, strict=True):
            value = bias + sum(weight * x for weight, x in zip(weights, values, strict=True))
            if task == "regression":
                pull = (value - float(row["y"])) / unit
            else:
                sign = 1 if row["y"] == model["classes"][0] else -1
                pull = -sign * max(0, 1 - sign * value)
            total = [t + 2 * pull * (x - m) for t, x, m in zip(total, values, means, strict=True)]
        return max(map(abs, total))

    assert slopes(decision["coefficients"], decision["bias"]) < 1e-3 * slopes([0, 0], 0)
