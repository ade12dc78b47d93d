"""What was acknowledged stays, what is damaged is refused, and a stranger's model does no harm."""

import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from conftest import GAPMINDER, GAPMINDER_FIT, ROOT, needs

SAMPLES = ROOT / "tests/formats"
SPEC, MODEL = SAMPLES / "spec-1.json", SAMPLES / "svm-1.json"


def add(name, model=MODEL, spec=SPEC):
    return ["market", "add", "m.db", "--name", name, "--allow-rows", "--model", model, "--spec", spec]


def names(hetra):
    assert hetra.json("market", "check", "m.db")["ok"]
    return {entry["name"] for entry in hetra.json("market", "list", "m.db")["learnwares"]}


@pytest.fixture
def large_model(hetra):
    """Larger than SQLite's cache, so that the file changes before the commit."""
    path = hetra.folder / "large.json"
    path.write_text(MODEL.read_text() + " " * 5_000_000)
    return path


def test_writers_killed_at_any_moment(hetra, large_model):
    start = time.monotonic()
    hetra(*add("timed", large_model))
    duration = time.monotonic() - start
    (hetra.folder / "m.db").unlink()
    acknowledged = set()
    for k in range(30):
        writer = hetra.start(*add(k, large_model))
        time.sleep(duration * k / 20)
        writer.kill()
        if writer.wait() == 0:
            acknowledged.add(str(k))
        if acknowledged or (hetra.folder / "m.db").exists():
            assert acknowledged <= names(hetra)
    hetra(*add("last"))
    assert acknowledged | {"last"} <= names(hetra)


def test_eight_writers_at_once(hetra):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda k: hetra(*add(k)), range(40)))
    assert names(hetra) == {str(k) for k in range(40)}


def test_a_full_disk(hetra, large_model):
    hetra(*add("first"))
    (hetra.folder / "fit.json").write_text("earlier")
    for room in (2000, 100_000, 3_000_000):
        hetra.limits = {resource.RLIMIT_FSIZE: room}
        assert "m.db" in hetra.run(*add("second", large_model)).stderr
        hetra.limits = {}
        assert names(hetra) == {"first"}
    hetra.limits = {resource.RLIMIT_FSIZE: 2000}
    assert "cannot write fit.json" in hetra.error("diffs", "fit", GAPMINDER, *GAPMINDER_FIT, "-o", "fit.json")


def test_a_cut_off_corrupt_or_newer_market_is_refused_untouched(hetra):
    hetra(*add("first"))
    market = hetra.folder / "m.db"
    whole = market.read_bytes()
    with closing(sqlite3.connect(market)) as database:
        database.execute("PRAGMA user_version = 99")
    scrambled = whole[:4096] + random.Random(0).randbytes(4096) + whole[8192:]
    for content in (market.read_bytes(), whole[:1], whole[:5000], whole[:-4096], whole[:-1], scrambled, b"text" * 99):
        market.write_bytes(content)
        for command in (add("second"), ["market", "remove", "m.db", "first"], ["market", "search", "m.db", SPEC]):
            assert "m.db" in hetra.error(*command)


def test_one_changed_digit_in_a_market_is_noticed(hetra):
    hetra(*add("first"))
    market = hetra.folder / "m.db"
    market.write_bytes(market.read_bytes().replace(b'"num_points":', b'"num_pointz":'))
    assert "'first' in m.db is damaged" in hetra.error("market", "search", "m.db", SPEC)


def test_a_market_cannot_hide_an_endless_query(hetra):
    hetra(*add("first"))
    with closing(sqlite3.connect(hetra.folder / "m.db")) as database:
        endless = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT n learnware, n tag FROM r"
        database.executescript(f"DROP TABLE tags; CREATE VIEW tags AS {endless}")
    assert "m.db" in hetra.error("market", "list", "m.db")


@pytest.mark.parametrize(
    "sample",
    [f"{kind}-{version}.json" for kind in ("spec", "svm", "forest") for version in (1, 2)]
    + [f"diffs-{version}.json" for version in ("1", "3", "3-timed", "4-slopes")],
)
def test_a_cut_off_corrupt_or_newer_document_is_refused_by_name(hetra, sample):
    whole = (SAMPLES / sample).read_text()
    commands = {"spec": add("n", spec="bad"), "diffs": ["diffs", "predict", "bad", GAPMINDER]}
    for content in (
        "",
        whole[: len(whole) // 2],
        whole.replace("[", "[null,"),
        json.dumps(json.loads(whole) | {"version": 99}),
    ):
        (hetra.folder / "bad").write_text(content)
        assert "cannot use bad as a" in hetra.error(*commands.get(sample.split("-")[0], add("n", model="bad")))
    assert "version 99" in hetra.error(*commands.get(sample.split("-")[0], add("n", model="bad")))


@pytest.mark.parametrize("name", ["outside_weights.onnx", "divides_by_zero.onnx", "endless.onnx"])
def test_a_strangers_onnx_model_is_an_error(hetra, name):
    needs(hetra.json("info")["models"]["onnx"], "ONNX Runtime")
    shutil.copy(ROOT / "tests/models" / name, hetra.folder)
    hetra("spec", "create", GAPMINDER, "--columns", "year,decades,log_gdp", "--size", 3, "-o", "s.json")
    error = hetra.error(*add("n", name, "s.json"))
    assert name in error
    assert ("no answer within 30 seconds" in error) == (name == "endless.onnx")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_command_leaves_no_partial_output(hetra, stop):
    try:
        os.close(os.open(hetra.folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no files without a name")
    (hetra.folder / "t.csv").write_text("earlier")
    writer = hetra.start("diffs", "simulate", "--domains", 10**6, "-o", "t.csv")
    with pytest.raises(subprocess.TimeoutExpired):
        writer.wait(0.5)
    writer.send_signal(stop)
    assert writer.wait() == -stop
    assert hetra.files() == {"t.csv": b"earlier"}
