"""No command destroys a file that it should not, and readers of a market are not upset by a writer."""

import json
import random
import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest
from conftest import GAPMINDER, GAPMINDER_FIT, ROOT

SAMPLES = ROOT / "tests/formats"
SPEC, MODEL = SAMPLES / "spec-1.json", SAMPLES / "svm-1.json"
COMMANDS = {
    "fit": ["diffs", "fit", "TABLE", *GAPMINDER_FIT, "--max-subgroups", "1", "-o"],
    "predict": ["diffs", "predict", "fit.json", "TABLE", "-o"],
    "spec": ["spec", "create", "TABLE", "--columns", "log_gdp,decades", "--size", "5", "-o"],
    "train": ["train", "TABLE", "--columns", "log_gdp,decades", "--target", "life_expectancy", "-o"],
    "reuse": ["reuse", "m.db", "TABLE", "-o"],
    "save": ["reuse", "m.db", "TABLE", "--save"],
    "search": ["market", "search", "m.db", "spec.json", "-o"],
    "simulate": ["diffs", "simulate", "--domains", "5", "-o"],
}


def command(name, output, table="t.csv"):
    return [*(table if word == "TABLE" else word for word in COMMANDS[name]), output]


def add(hetra, name, *flags, market="m.db", model=MODEL, spec=SPEC):
    hetra("market", "add", market, "--name", name, "--allow-rows", "--model", model, "--spec", spec, *flags)


@pytest.fixture
def files(hetra):
    (hetra.folder / "t.csv").write_text("".join(GAPMINDER.read_text().splitlines(keepends=True)[:121]))
    for name in ("fit", "spec", "train"):
        hetra(*command(name, f"{name}.json"))
    add(hetra, "a", model="train.json", spec="spec.json")


@pytest.mark.usefixtures("files")
def test_standard_input_is_not_replaced(hetra):
    before = hetra.files()
    for name in (name for name, words in COMMANDS.items() if "TABLE" in words):
        with open(hetra.folder / "t.csv") as table:
            words = [hetra.program, *command(name, "t.csv", "-")]
            done = subprocess.run(words, cwd=hetra.folder, stdin=table, capture_output=True, text=True, check=False)
        assert (done.returncode, "would replace the input" in done.stderr) == (2, True), name
    assert hetra.files() == before


@pytest.mark.usefixtures("files")
def test_neither_a_market_nor_a_read_only_file_is_replaced(hetra):
    add(hetra, "b", market="other.db")
    shutil.copy(SAMPLES / "market-3.db", hetra.folder / "older.db")
    (hetra.folder / "kept").write_text("kept")
    (hetra.folder / "kept").chmod(0o444)
    for name in COMMANDS:
        assert "would replace the market" in hetra.error(*command(name, "other.db"), status=2)
        assert "would replace the market" in hetra.error(*command(name, "older.db"), status=2)
        assert "read-only" in hetra.error(*command(name, "kept"))


@pytest.mark.usefixtures("files")
def test_a_bundle_is_replaced_until_it_becomes_a_market(hetra):
    for _ in range(2):
        hetra(*command("search", "b.db"))
        hetra("market", "search", "b.db", "spec.json", "--method", "subspace", "--dimension", 1)
    add(hetra, "mine", market="b.db")
    assert "would replace the market" in hetra.error(*command("search", "b.db"), status=2)


@pytest.mark.usefixtures("files")
def test_a_read_only_market_is_searched_and_never_changed(hetra):
    (hetra.folder / "m.db").chmod(0o444)
    before = hetra.files()
    hetra("market", "search", "m.db", "spec.json", "--method", "subspace", "--dimension", 1)
    assert "read-only" in hetra.error("market", "remove", "m.db", "a")
    assert hetra.files() == before


@pytest.mark.parametrize("padding", [0, 65 << 20])
def test_readers_see_one_state_beside_a_writer(hetra, padding):
    """A small market is copied, and a search of a large one is repeated if its match is removed."""
    (hetra.folder / "large.json").write_text(MODEL.read_text() + " " * padding)
    add(hetra, "kept", model="large.json")
    stop = threading.Event()

    def churn():
        while not stop.is_set():
            add(hetra, "passing", "--tag", "passing")
            hetra("market", "remove", "m.db", "passing")

    writer = threading.Thread(target=churn)
    writer.start()
    try:
        for _ in range(2 if padding else 25):
            assert hetra.json("market", "check", "m.db")["ok"]
            for _ in range(3):
                found = hetra.json("market", "search", "m.db", SPEC, "--tag", "passing", "--force", "-o", "b.db")
                assert ("bundle" in found) == bool(found["learnwares"])
        assert writer.is_alive()
    finally:
        stop.set()
        writer.join()


def test_binary_data_survive_in_a_database_of_another_encoding(hetra):
    """There, SQLite would convert what is bound as text."""
    with (
        closing(sqlite3.connect(hetra.folder / "m.db")) as database,
        closing(sqlite3.connect(SAMPLES / "market-4.db")) as sample,
    ):
        database.execute("PRAGMA encoding = 'UTF-16le'")
        for (statement,) in sample.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL"):
            database.execute(statement)
        database.executescript("PRAGMA application_id = 1212503122; PRAGMA user_version = 4")
        add(hetra, "a")
        assert database.execute("SELECT typeof(spec), model FROM learnwares").fetchall() == [
            ("blob", MODEL.read_bytes())
        ]


def run_into(hetra, stream, *arguments):
    """With standard output or error on a full disk."""
    with open("/dev/full", "w") as full:
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: full}
        return subprocess.run(
            [hetra.program, *map(str, arguments)], cwd=hetra.folder, text=True, check=False, **streams
        )


def test_the_outputs_of_a_reuse_appear_together_or_not_at_all(hetra, market):
    for name in ("predictor", "report.html", "out.csv"):
        (hetra.folder / name).write_text("old")
    reuse, before = ["reuse", market, "user.csv", "--quiet", "--save", "predictor"], hetra.files()
    assert "No space" in hetra.error(*reuse, "--report", "report.html", "-o", "/dev/full")
    assert "No space" in hetra.error(*reuse, "--report", "/dev/full", "-o", "out.csv")
    for flags in ([], ["--json"]):
        assert run_into(hetra, "stdout", *reuse, "--report", "report.html", *flags).returncode == 1
    assert hetra.files() == before
    assert run_into(hetra, "stdout", *reuse, "--report", "report.html", "-o", "out.csv").returncode == 0
    after = hetra.files()
    assert {name for name in after if after[name] != before.get(name)} == {"predictor", "report.html", "out.csv"}


def test_a_failing_report_leaves_the_model(hetra):
    (hetra.folder / "model.json").write_text("old")
    assert "No space" in hetra.error(
        "diffs", "fit", GAPMINDER, *GAPMINDER_FIT, "-o", "model.json", "--report", "/dev/full"
    )


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_work_that_is_stored_does_not_fail_for_want_of_printing(hetra, market, stream):
    for command in [
        ["diffs", "fit", GAPMINDER, *GAPMINDER_FIT, "-o", "fit.json"],
        ["diffs", "predict", "fit.json", GAPMINDER, "-o", "out.csv"],
        ["diffs", "summarise", GAPMINDER, *GAPMINDER_FIT, "-o", "sums.jsonl"],
        ["diffs", "simulate", "-o", "simulated.csv"],
        ["train", "user.csv", "--target", "digit", "-o", "model.json"],
        ["spec", "create", "user.csv", "--exclude", "digit", "-o", "spec.json"],
        ["market", "add", market, "--name", "new", "--model", "model.json", "--spec", "spec.json"],
        ["market", "search", market, "spec.json", "-o", "bundle.db"],
        ["market", "remove", market, "new"],
    ]:
        before, done = hetra.files(), run_into(hetra, stream, *command)
        assert (done.returncode, hetra.files() != before) == (0, True), command
        assert stream == "stderr" or "the work is stored" in done.stderr
    assert run_into(hetra, "stdout", "market", "list", market).returncode == 1


def test_nothing_is_predicted_from_a_file_with_a_changed_digit(hetra, market):
    hetra("diffs", "fit", GAPMINDER, *GAPMINDER_FIT, "-o", "fit.json")
    hetra("reuse", market, "user.csv", "--save", "predictor", "-o", "out.csv")
    (hetra.folder / "one.csv").write_text("".join(GAPMINDER.read_text().splitlines(True)[:2]))
    draw = random.Random(0)
    for name, command in {
        "fit.json": ["diffs", "predict", "bad", "one.csv"],
        "predictor": ["predict", "bad", "user.csv"],
    }.items():
        content = (hetra.folder / name).read_bytes()
        for place in draw.sample([k for k in range(content.index(b'"checksum":')) if chr(content[k]) in "2345"], 15):
            (hetra.folder / "bad").write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
            assert "cannot use bad as a" in hetra.error(*command)


def test_a_model_without_its_checksum_may_be_edited_and_is_parsed_whole(hetra):
    hetra("diffs", "fit", GAPMINDER, *GAPMINDER_FIT, "-o", "fit.json")
    row, path = "".join(GAPMINDER.read_text().splitlines(True)[:2]), hetra.folder / "fit.json"
    text, expected = path.read_text(), hetra("diffs", "predict", "fit.json", "-", stdin=row)
    unsealed = text[: text.index(',"checksum":')] + "}\n"
    for same in (text.replace("\n", "\r\n"), unsealed.replace("Zambia", "Z"), json.dumps(json.loads(text), indent=1)):
        path.write_bytes(same.encode())
        assert hetra("diffs", "predict", "fit.json", "-", stdin=row) == expected
    path.write_text(unsealed.replace('"Zambia","subgroup":', '"Zambia","subgroup"'))
    assert "not JSON" in hetra.error("diffs", "predict", "fit.json", "-", stdin=row)
