"""Sites that share a served market cannot harm one another's learnwares, and its keeper can see what they did."""

import hashlib
import json
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from conftest import BUILD
from served import SAMPLES, TOKEN, Server, site

import hetra

pytest_plugins = ["served"]
pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
SMALL = (SAMPLES / "linear-svm-1.json", SAMPLES / "spec-1.json")


@pytest.fixture
def acting(server, monkeypatch):
    """The market as one of the sites sees it."""
    roles = {"east": "writer", "west": "writer", "auditor": "reader", "keeper": "admin"}
    tokens = {name: hetra.Market("m.db").add_token(name, role) for name, role in roles.items()}

    def as_site(name):
        monkeypatch.setenv("HETRA_TOKEN", tokens.get(name, name))
        return hetra.Market(server.url)

    as_site.tokens = tokens
    return as_site


def learnware(slope):
    rows = site(0, 1).assign(price=lambda table: slope * table["rooms"])
    return hetra.train(rows, target="price", model="linear-svm"), hetra.spec.create(rows, exclude="price", size=20)


def test_only_its_owner_or_an_admin_changes_a_learnware(acting):
    acting("east").add("e", *SMALL)
    for name, problem in [("west", "belongs to 'east'"), ("auditor", "needs the role writer"), ("", "needs a token")]:
        with pytest.raises(hetra.DataError, match=problem):
            acting(name).add("e", *SMALL, replace=True)
        with pytest.raises(hetra.DataError, match=problem):
            acting(name).remove("e")
    with pytest.raises(hetra.DataError, match="belongs to 'admin'"):
        acting("east").remove("north")
    with pytest.raises(hetra.DataError, match="ends in @ and a number"):
        acting("west").add("e@1", *SMALL)
    for name in ("keeper", TOKEN, "east"):
        assert acting(name).add("e", *SMALL, replace=True)["owner"] == "east"
    assert list(acting("auditor").history("e")["owner"]) == ["east", "keeper", "admin", "east"]
    for call in (hetra.Market.log, hetra.Market.tokens, lambda market: market.add_token("me", "admin")):
        with pytest.raises(hetra.DataError, match="needs the role admin"):
            call(acting("east"))


def test_a_revoked_token_fails_at_once_and_its_site_keeps_its_learnwares(acting, cli):
    acting("east").add("e", *SMALL)
    cli("market", "token", "revoke", "m.db", "east")
    with pytest.raises(hetra.DataError, match="revoked"):
        acting("east").list()
    assert [each["name"] for each in cli("market", "token", "list", "m.db")["tokens"]] == ["auditor", "keeper", "west"]
    acting(acting("keeper").add_token("east", "writer")).remove("e")
    for name in ("east", "west", "auditor", "keeper"):
        acting(TOKEN).revoke_token(name)
    with pytest.raises(hetra.DataError, match="needs a token"):
        acting("").list()


def test_a_tokens_name_is_checked(cli):
    assert "only an admin" in cli("market", "token", "add", "new.db", "Admin", "--role", "writer")
    assert "--role" in cli("market", "token", "add", "new.db", "east")
    assert not Path("new.db").exists()
    assert len(cli("market", "token", "add", "new.db", "east", "--role", "reader")["token"]) == 64
    assert "already has a token" in cli("market", "token", "add", "new.db", "EAST", "--role", "reader")
    assert "no token named" in cli("market", "token", "revoke", "new.db", "west")


def test_the_log_has_each_deed_and_no_token_leaves(acting, mine):
    acting("east").add("e", *SMALL)
    acting("east").remove("e")
    user_spec = hetra.spec.create(mine, exclude="price")
    acting("west").search(user_spec)
    acting("auditor").search(user_spec, bundle="served.db")
    log = acting("keeper").log(last=4)[["who", "action", "name"]].to_numpy().tolist()
    downloads = [["auditor", "download", name] for name in ("north", "south")]
    assert log == [["east", "add", "e"], ["east", "remove", "e"], *downloads]

    hetra.Market("m.db").search(user_spec, bundle="local.db")
    hetra.Market("m.db").predictor(mine).save("predictor.bin")
    for token in acting.tokens.values():
        digest = hashlib.sha256(token.encode()).hexdigest().encode()
        stored = Path("m.db").read_bytes()
        assert (token.encode() in stored, digest in stored) == (False, True)
        for name in ("served.db", "local.db", "predictor.bin"):
            assert digest not in Path(name).read_bytes()


@pytest.mark.parametrize("is_served", [False, True])
def test_each_version_can_be_used_until_the_learnware_is_removed(server, is_served):
    market = hetra.Market(server.url if is_served else "m.db")
    models = [learnware(slope) for slope in (1, -5, 20)]
    for k, (model, spec) in enumerate(models):
        market.add("v", model, spec, replace=True, description=f"secret-{k}", tags=[f"t{k}"])
    history = market.history("v")
    assert list(history["sha256"]) == [hashlib.sha256(model.to_bytes()).hexdigest() for model, _ in models]
    assert abs(pd.to_datetime(history["added"]) - pd.Timestamp.now("UTC")).max() < pd.Timedelta(hours=1)
    rows = site(0, 2)
    for name, version, slope in [("v", 3, 20), ("v@1", 1, 1), ("v@2", 2, -5), ("v@3", 3, 20)]:
        saved = hetra.Predictor.from_bytes(market.predictor(rows, names=[name]).to_bytes())
        found = saved.predict(rows)
        assert [(each["name"], each["version"]) for each in found.attrs["learnwares"]] == [("v", version)]
        assert np.polyfit(rows["rooms"], found["prediction"], 1)[0] == pytest.approx(slope, rel=0.05)
        assert market.list(names=[name]).loc["v", "tags"] == [f"t{version - 1}"]
    with pytest.raises(hetra.DataError, match="has no version 4; its latest is 3"):
        market.reuse(rows, names=["v@4"])
    with pytest.raises(hetra.InvalidArgument, match="one version"):
        market.list(names=["v@1", "v@2"])
    assert hetra.Market("m.db").check() == ()

    market.remove("v")
    stored = Path("m.db").read_bytes()
    assert b"secret" not in stored
    assert not any(model.to_bytes()[-200:] in stored for model, _ in models)
    assert market.add("v", *models[0])["version"] == 1


@pytest.mark.parametrize("sample", ["market-3.db", "market-4.db"])
def test_a_released_markets_learnwares_are_the_admins_first_versions(sample):
    market = hetra.Market(shutil.copy(SAMPLES / sample, "old.db"))
    before = market.list()
    name = before.index[0]
    assert set(zip(before["owner"], before["version"], strict=True)) == {("admin", 1)}
    with closing(sqlite3.connect("old.db")) as database:
        [model] = database.execute("SELECT model FROM learnwares WHERE name = ?", [name]).fetchone()
    assert market.history(name).loc[1, "sha256"] == hashlib.sha256(model).hexdigest()
    added = market.add(name, *SMALL, replace=True)
    assert before.loc[name, "rows_held"] == 0 or "holds_rows" in added["note_kinds"]
    pd.testing.assert_frame_equal(market.list(names=[f"{name}@1"]), before[:1])
    assert market.history(name).loc[1, "sha256"] == hashlib.sha256(model).hexdigest()
    assert market.check() == ()


def test_a_damaged_version_is_reported(filled):
    market = hetra.Market(shutil.copy(filled, "m.db"))
    market.add("north", *SMALL, replace=True)
    with closing(sqlite3.connect("m.db")) as database, database:
        database.execute("UPDATE earlier SET model = substr(model, 2)")
    assert market.check() == ("'north@1' in m.db is damaged; remove it, or add it again",)


def test_the_server_follows_any_change_to_its_file(server, filled):
    local, served = hetra.Market("m.db"), hetra.Market(server.url)
    random = np.random.default_rng(5)
    for _ in range(30):
        writer, name = (local, served)[random.integers(2)], "abz"[random.integers(3)]
        if name in local.list().index and random.random() < 0.5:
            writer.remove(name)
        else:
            writer.add(name, *SMALL, replace=True)
        if random.random() < 0.5:
            pd.testing.assert_frame_equal(served.list(), local.list())
    for restore in (shutil.copy, lambda source, target: shutil.move(shutil.copy(source, "moved.db"), target)):
        served.add("late", *SMALL)
        restore(filled, "m.db")
        pd.testing.assert_frame_equal(served.list(), hetra.Market(filled).list())


def test_a_backup_is_a_whole_market(acting, cli):
    acting("east").add("e", *SMALL)
    acting("east").add("e", *SMALL, replace=True)
    cli("market", "backup", "m.db", "copy.db")
    for call in (hetra.Market.list, hetra.Market.log, hetra.Market.tokens, lambda market: market.history("e")):
        pd.testing.assert_frame_equal(call(hetra.Market("copy.db")), call(hetra.Market("m.db")))
    assert "exists already" in cli("market", "backup", "m.db", "copy.db")
    assert "cannot write the backup" in cli("market", "backup", "m.db", "absent/copy.db")


def test_a_market_with_a_write_ahead_log_works(server, mine):
    expected = hetra.Market("m.db").reuse(mine)
    with closing(sqlite3.connect("m.db")) as database:
        assert database.execute("PRAGMA journal_mode = WAL").fetchone() == ("wal",)
        database.execute("SELECT count(*) FROM learnwares").fetchone()
        market = hetra.Market("m.db")
        market.add("more", *SMALL)
        assert "more" in hetra.Market(server.url).list().index
        assert market.check() == ()
        market.backup("copy.db")
        for source in (market, hetra.Market("copy.db"), hetra.Market.from_bytes(market.to_bytes())):
            pd.testing.assert_frame_equal(source.reuse(mine), expected)
            assert "more" in source.list().index


@pytest.mark.parametrize("removes", [False, True])
def test_a_paused_reader_of_a_large_market_holds_nobody_up(filled, mine, removes):
    market = hetra.Market(shutil.copy(filled, "m.db"))
    market.add("ballast", *SMALL, description="x" * (65 << 20))
    expected = market.reuse(mine)["prediction"]
    command = [BUILD / "bin/hetra", "reuse", "m.db", "-", "--quiet", "--force"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as reader:
        # A pipe holds less than this, so the reader has read the market once the write returns.
        reader.stdin.write(mine.to_csv(index=False) + "\n" * (1 << 20))
        reader.stdin.flush()
        with closing(sqlite3.connect("m.db", timeout=0)) as database:
            database.execute("BEGIN EXCLUSIVE")
        if removes:
            market.remove("south")
            expected = market.reuse(mine, force=True)["prediction"]
        else:
            market.add("north", *SMALL, replace=True)
        reader.stdin.close()
        np.testing.assert_allclose(pd.read_csv(reader.stdout)["prediction"], expected, rtol=1e-6)


def test_a_server_may_take_only_private_specifications(filled, tmp_path, monkeypatch):
    shutil.copy(filled, tmp_path)
    monkeypatch.setenv("HETRA_TOKEN", TOKEN)
    rows = site(0, 3, 2000).drop(columns="zone")
    Path("schema.json").write_text(json.dumps({name: [-4, 4] for name in ("rooms", "area", "age")}))
    model = hetra.train(rows, target="price", model="linear-svm")
    with Server(tmp_path, "--max-epsilon", "2") as server:
        market = hetra.Market(server.url)
        for privacy in ({}, {"epsilon": 2.5, "schema": "schema.json"}):
            spec = hetra.spec.create(rows, exclude="price", **privacy)
            with pytest.raises(hetra.DataError, match="--epsilon 2 or less"):
                market.add("p", model, spec)
            with pytest.raises(hetra.DataError, match="--epsilon 2 or less"):
                market.search(spec)
        market.add("p", model, hetra.spec.create(rows, exclude="price", epsilon=2, schema="schema.json"))
        assert len(market.reuse(rows, epsilon=1, schema="schema.json", force=True)) == len(rows)


def test_the_health_route_and_the_access_log(filled, tmp_path):
    token = hetra.Market(shutil.copy(filled, "m.db")).add_token("east", "reader")
    with Server(tmp_path, "--access-log", "access.log") as server:
        health = server.url + "/api/v1/health"
        assert requests.get(health).json() == {"status": "ok"}
        requests.get(server.url + "/api/v1/learnwares", headers={"Authorization": f"Bearer {token}"})
        requests.get(server.url + '/%0A"%FF')
        Path("m.db").unlink()
        assert requests.get(health).status_code == 503
        while Path("access.log").read_text().count("\n") < 4:
            time.sleep(0.01)
    entries = [json.loads(line) for line in Path("access.log").read_text().splitlines()]
    assert {(each["site"], each["status"]) for each in entries} == {
        (None, 200),
        ("east", 200),
        (None, 404),
        (None, 503),
    }
    assert token not in Path("access.log").read_text()


def test_a_sieved_market_with_mixed_units_finds_each_site(tmp_path):
    rng = np.random.default_rng(0)
    model = hetra.train(site(0, 0)[["rooms", "area", "price"]], target="price", model="linear-svm")
    market, centres = hetra.Market.from_bytes(), rng.uniform(0, 300, (2100, 2))

    def spec_of(k, unit):
        rows = pd.DataFrame(rng.normal(centres[k], 0.3, (60, 2)), columns=["rooms", "area"])
        rows["area"] /= 0.3048**2 if unit == "ft2" else 1
        return hetra.spec.create(rows, unit={"area": unit}, size=4, steps=0)

    for k in range(len(centres)):
        market.add(str(k), model, spec_of(k, "kg" if k == 7 else ["m2", "m2", "ft2"][k % 3]))
    Path("m.db").write_bytes(market.to_bytes())
    with Server(tmp_path) as server:
        for k, unit in [(0, "m2"), (1, "ft2"), (2, "m2"), (5, "ft2")]:
            found = hetra.Market(server.url).search(spec_of(k, unit), tolerance=3)
            assert (list(found.learnwares.index), found.reason[:9]) == ([str(k)], "1 of 2099")
            assert "do not convert: 7;" in found.details["notes"][0]
