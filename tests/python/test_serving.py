"""A market's URL gives what its file gives, to those who may ask, and no row goes to it."""

import json
import os
import select
import shutil
import signal
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jsonschema
import openapi_spec_validator
import pandas as pd
import pytest
import requests
from conftest import BUILD
from served import ODD_NAME, SAMPLES, TOKEN, Server, begun, fill, site, status_of

import hetra

pytest_plugins = ["served"]
pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def comparable(details):
    return {key: value for key, value in details.items() if key not in ("seconds", "cached")}


@contextmanager
def relay(port, record, certificate=None):
    """Passes connections on to the port, and keeps what the clients send."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            client = certificate.wrap_socket(self.request, server_side=True) if certificate else self.request
            with socket.create_connection(("127.0.0.1", port)) as server:
                while ready := select.select([client, server], [], [])[0]:
                    source, target = (client, server) if client in ready else (server, client)
                    if not (piece := source.recv(1 << 20)):
                        return
                    record.extend(piece if source is client else b"")
                    target.sendall(piece)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listening:
        listening.handle_error = lambda *details: None
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield listening.server_address[1]
        listening.shutdown()


def test_a_market_that_is_filled_through_its_url_is_the_same(filled, tmp_path, monkeypatch):
    monkeypatch.setenv("HETRA_TOKEN", TOKEN)
    with Server(tmp_path) as running:
        market = hetra.Market(running.url + "/")
        assert "the market has no learnwares" in market.search(SAMPLES / "spec-1.json").reason
        fill(market)
        pd.testing.assert_frame_equal(*(each.list().drop(columns="added") for each in (market, hetra.Market(filled))))
        assert list(market.list(tags=["homes", "t1"]).index) == ["south"]
        with pytest.raises(hetra.DataError, match=r"the market already has a learnware named 'north'"):
            market.add("north", SAMPLES / "linear-svm-1.json", SAMPLES / "spec-1.json")
        of_rows = ("rows", SAMPLES / "svm-1.json", SAMPLES / "spec-1.json")
        with pytest.raises(hetra.DataError, match="made of 4 training rows"):
            market.add(*of_rows)
        with pytest.warns(hetra.Note, match="made of 4 training rows"):
            market.add(*of_rows, allow_rows=True)
        assert market.list().loc["rows", "rows_held"] == 4
        market.remove("rows")
        market.remove(ODD_NAME)
        assert list(hetra.Market("m.db").list().index) == ["north", "south"]
        with pytest.raises(hetra.InvalidArgument, match="needs the market's file"):
            market.check()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tags": ["t1"], "force": True},
        {"target": "price", "threshold": 0.5},
        {"method": "subspace", "sweeps": 9, "force": True},
    ],
    ids=str,
)
def test_search_and_reuse_give_the_files_results(server, mine, options):
    local, served = hetra.Market("m.db"), hetra.Market(server.url)
    user_spec = hetra.spec.create(mine, exclude="price", unit={"area": "m2"})
    expected = comparable(local.search(user_spec, bundle="local.db", **options).details)
    assert comparable(served.search(user_spec, **options).details) == expected
    assert comparable(served.search(user_spec, bundle="served.db", **options).details) == expected
    pd.testing.assert_frame_equal(hetra.Market("served.db").list(), hetra.Market("local.db").list())

    feet = mine.assign(area=mine["area"] / 0.3048**2).rename(columns={"rooms": "Zimmer", "age": "ages"})
    more = {"rename": {"Zimmer": "rooms"}, "unit": {"area": "ft2"}}
    for extra in ({}, {"labelled": feet[::8], "target": "price", "intervals": True}):
        found, known = (market.reuse(feet, **options | more | extra) for market in (served, local))
        pd.testing.assert_frame_equal(found, known, rtol=1e-9)
        assert sorted(found.attrs["note_kinds"]) == sorted(known.attrs["note_kinds"])
    pd.testing.assert_frame_equal(*(market.predictor(mine, **options).predict(mine[:9]) for market in (served, local)))


def test_the_command_line_takes_a_url(server, mine, cli):
    mine.to_csv("t.csv", index=False)
    cli("spec", "create", "t.csv", "--exclude", "price", "-o", "need.json")
    for command, rest in [("market list", []), ("market search", ["need.json", "-o", "b.db"]), ("reuse", ["t.csv"])]:
        served, local = (cli(*command.split(), market, *rest) for market in (server.url, "m.db"))
        assert comparable(served) == comparable(local)
    site(-30, 0).to_csv("far.csv", index=False)
    assert cli("reuse", server.url, "far.csv") == cli("reuse", "m.db", "far.csv")
    assert "no learnware of the market predicts 'rent'" in cli("reuse", server.url, "t.csv", "--target", "rent")


def test_no_row_crosses_the_wire(server, mine):
    secret = mine.assign(patient=[f"patient-{k}" for k in range(len(mine))])
    sent = bytearray()
    with relay(server.port, sent) as port:
        market = hetra.Market(f"http://127.0.0.1:{port}")
        assert len(market.reuse(secret, labelled=secret[::5], target="price")) == len(secret)
        with pytest.raises(hetra.DataError, match="no specification of the table is sent"):
            market.reuse(secret[:3], force=True)
    heads = [line for line in sent.split(b"\r\n") if b" /api/" in line]
    assert [line.split(b"/api/v1/")[1].split(b"?")[0] for line in heads] == [b"columns", b"match", b"columns"]
    assert b"patient" not in sent
    for value in mine.select_dtypes("number").to_numpy().ravel():
        assert f"{value:.12f}"[:-3].encode() not in sent
        assert struct.pack("d", value) not in sent


def test_the_client_checks_certificates(server, monkeypatch):
    making = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout k -out c"
    subprocess.run(["openssl", *making.split()], check=True, capture_output=True)
    certificate = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.load_cert_chain("c", "k")
    sent = bytearray()
    with relay(server.port, sent, certificate) as port:
        with pytest.raises(hetra.DataError, match="certificate"):
            hetra.Market(f"https://127.0.0.1:{port}").list()
        monkeypatch.setenv("SSL_CERT_FILE", os.path.abspath("c"))
        with pytest.raises(hetra.DataError, match="certificate"):
            hetra.Market(f"https://localhost:{port}").list()
        assert sent == b""
        assert len(hetra.Market(f"https://127.0.0.1:{port}").list()) == 3


def test_who_may_read_and_write(filled, tmp_path, monkeypatch, cli):
    shutil.copy(filled, tmp_path)

    def statuses(running, **headers):
        url = running.url + "/api/v1/learnwares"
        return [
            requests.get(url, headers=headers).status_code,
            requests.delete(url + "?name=x", headers=headers).status_code,
        ]

    wrong = {"Authorization": f"Bearer {TOKEN}x"}
    with Server(tmp_path, token=False) as running:
        assert running.url.startswith("http://127.0.0.1:")
        assert statuses(running, **BEARER) == [200, 403]
        assert statuses(running, Host="rebound.example") == [403, 403]
        assert statuses(running, **{"X-Forwarded-For": "192.0.2.1"}) == [403, 403]
    with Server(tmp_path) as running:
        assert [statuses(running, **each) for each in ({}, wrong, BEARER)] == [[200, 401], [200, 401], [200, 422]]
        monkeypatch.delenv("HETRA_TOKEN", raising=False)
        assert "put it in HETRA_TOKEN" in cli("market", "remove", running.url, "north")
    with Server(tmp_path, "--private") as running:
        assert [statuses(running, **each) for each in ({}, wrong, BEARER)] == [[401, 401], [401, 401], [200, 422]]
    assert "needs --token-file" in cli("market", "serve", "m.db", "--host", "0.0.0.0")
    assert "absent.db" in cli("market", "serve", "absent.db")
    assert "no answer from" in cli("market", "list", running.url)


def test_every_route_keeps_to_the_description(server, mine):
    description = requests.get(server.url + "/openapi.json").json()
    openapi_spec_validator.validate(description)
    user_spec = hetra.spec.create(mine, exclude="price").to_bytes()
    form = {"spec": (SAMPLES / "spec-1.json").read_bytes(), "model": (SAMPLES / "linear-svm-1.json").read_bytes()}
    calls = {
        "health": {},
        "whoami": {},
        "history": {"params": {"name": "north"}},
        "log": {"params": {"last": 5}},
        "tokens": {},
        "add_token": {"params": {"name": "east", "role": "writer"}},
        "revoke_token": {"params": {"name": "east"}},
        "list": {"params": {"tag": ["homes"]}},
        "add": {"params": {"name": "new", "format": "hetra-svm"}, "files": form},
        "remove": {"params": {"name": "new"}},
        "columns": {"params": {"target": "price"}},
        "search": {"params": {"points": "true"}, "data": user_spec},
        "match": {"data": user_spec},
        "bundle": {"data": user_spec},
    }
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            call = calls.pop(operation["operationId"])
            if operation.get("security"):
                assert requests.request(method, server.url + path, **call).status_code == 401
            assert set(call.get("params", [])) <= {each["name"] for each in operation["parameters"]}
            refused = requests.request(method, server.url + path, headers=BEARER, **call | {"params": {"unknown": 1}})
            assert (refused.status_code, list(refused.json())) == (400, ["error"])
            response = requests.request(method, server.url + path, headers=BEARER, **call)
            content = operation["responses"][str(response.status_code)]["content"][response.headers["Content-Type"]]
            if "schema" in content:
                jsonschema.validate(response.json(), content["schema"] | {"components": description["components"]})
    assert not calls


def test_past_a_limit_the_refusal_comes_before_the_body(server):
    with ExitStack() as stack:
        assert status_of(stack.enter_context(begun(server, 9 << 20))) == 413
        assert status_of(stack.enter_context(begun(server, 257 << 20, "learnwares"))) == 413
        uploads = [stack.enter_context(begun(server, 10, "learnwares")) for _ in range(8)]
        assert [status_of(each) for each in uploads] == [100] * 8
        assert status_of(stack.enter_context(begun(server, 10, "learnwares"))) == 503
    with pytest.raises(requests.ConnectionError):
        requests.post(server.url + "/api/v1/search", data=(b" " * (1 << 20) for _ in range(64)))
    for body, problem in [(b"a,b\n1,2\n", "not JSON"), (b"[" * 10**6, "nested")]:
        assert problem in requests.post(server.url + "/api/v1/search", data=body).json()["error"]
    assert len(hetra.Market(server.url).list()) == 3


@pytest.mark.parametrize(("model", "spec"), [("linear-svm-1.json", "spec-1.json"), ("forest-2.json", "spec-2.json")])
def test_an_uploaded_model_is_opened_only_in_a_confined_process(filled, tmp_path, monkeypatch, model, spec):
    """Without that process's program, no model gets in."""
    monkeypatch.setenv("HETRA_TOKEN", TOKEN)
    with Server(tmp_path) as running:
        added = hetra.Market(running.url).add("m", SAMPLES / model, SAMPLES / spec)
        local = hetra.Market("local.db").add("m", SAMPLES / model, SAMPLES / spec)
        assert added == local | {"added": added["added"]}
        form = {"spec": (SAMPLES / spec).read_bytes(), "model": (SAMPLES / model).read_bytes()}
        lie = requests.post(running.url + "/api/v1/learnwares?name=n&format=xgboost", files=form, headers=BEARER)
        assert "not 'xgboost'" in lie.json()["error"]
    shutil.copytree(BUILD / "lib", "copy/lib", ignore=shutil.ignore_patterns("cuda.so", "plain-runner"))
    os.mkdir("copy/bin")
    shutil.copy(BUILD / "bin/hetra", "copy/bin")
    monkeypatch.setattr("served.BUILD", Path("copy").resolve())
    with Server(tmp_path) as running, pytest.raises(hetra.DataError, match="built without"):
        hetra.Market(running.url).add("n", SAMPLES / model, SAMPLES / spec)


def test_sigterm_finishes_what_is_under_way(server, mine):
    user_spec = hetra.spec.create(mine, exclude="price").to_bytes()
    with begun(server, len(user_spec)) as connection:
        assert status_of(connection) == 100
        server.process.send_signal(signal.SIGTERM)
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(0.3)
        connection.sendall(user_spec)
        assert json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])["match"]
    assert server.process.wait(30) == 0


def test_a_kill_loses_nothing_that_was_acknowledged(server, tmp_path):
    acknowledged = set()

    def write():
        while True:
            name = str(len(acknowledged))
            hetra.Market(server.url).add(name, SAMPLES / "linear-svm-1.json", SAMPLES / "spec-1.json")
            acknowledged.add(name)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        while len(acknowledged) < 8 and not writer.done():
            time.sleep(0.013)
        server.process.kill()
        assert "no answer" in str(writer.exception())
    with Server(tmp_path) as again:
        assert acknowledged <= set(hetra.Market(again.url).list().index)
    assert hetra.Market("m.db").check() == ()


def test_eight_clients_beside_writers_get_no_error(server, mine):
    rows = site(8, 1)
    model, spec = hetra.train(rows, target="price"), hetra.spec.create(rows, exclude="price", size=20)
    user_spec = hetra.spec.create(mine, exclude="price")

    def read(client):
        return all(hetra.Market(server.url).search(user_spec, bundle=f"{client}.db").match for _ in range(8))

    with ThreadPoolExecutor(8) as pool:
        readers = [pool.submit(read, client) for client in range(8)]
        while not all(reader.done() for reader in readers):
            hetra.Market(server.url).add("rival", model, spec, target="price")
            hetra.Market("m.db").remove("rival")
    assert all(reader.result() for reader in readers)
    assert "rival" not in hetra.Market(server.url).search(user_spec).learnwares.index
