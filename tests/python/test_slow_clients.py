"""No client keeps a search from its answer."""

import json
import select
import socket
import sqlite3
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from served import Server, begun, status_of

import hetra

pytest_plugins = ["served"]
pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")


@pytest.fixture
def body(mine):
    return hetra.spec.create(mine, exclude="price").to_bytes()


def is_answered(server, body):
    return requests.post(server.url + "/api/v1/search", data=body, timeout=30).json()["match"]


def test_more_dribbling_connections_than_the_limit_keep_nobody_out_and_are_cut_off(server, body):
    with ExitStack() as stack:
        slow = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(300)]
        assert is_answered(server, body)
        # It never falls silent, so only the headers' deadline can end it.
        while not select.select([slow[-1]], [], [], 0.5)[0]:
            slow[-1].sendall(b"G")


def test_stalled_bodies_keep_nobody_out(server, body):
    with ExitStack() as stack:
        for _ in range(300):
            assert status_of(stack.enter_context(begun(server, 10))) == 100
        assert is_answered(server, body)


def test_stalled_bodies_cannot_fill_the_memory(server, body):
    with ExitStack() as stack:
        large = [stack.enter_context(begun(server, 8 << 20)) for _ in range(40)]
        for connection in large:
            assert status_of(connection) == 100
            connection.sendall(b" " * (7 << 20))
        assert large[0].recv(1) == b""
        assert is_answered(server, body)


def test_long_searches_give_way_and_end_when_they_are_abandoned(tmp_path):
    market = hetra.Market.from_bytes()
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 31))).add_prefix("c").rename(columns={"c0": "y"})
    spec, model = (
        hetra.spec.create(rows, exclude="y", size=200, steps=0),
        hetra.train(rows, target="y", model="linear-svm"),
    )
    for name in range(20):
        market.add(str(name), model, spec)
    Path("m.db").write_bytes(market.to_bytes())
    body = spec.to_bytes()
    with Server(tmp_path, "--access-log", "access.log") as server:
        refused = requests.post(server.url + "/api/v1/search?method=subspace&sweeps=1000000", data=body)
        assert "--sweeps is at most" in refused.json()["error"]
        with ExitStack() as stack:
            long = [
                stack.enter_context(begun(server, len(body), "search?method=subspace&sweeps=2000")) for _ in range(6)
            ]
            for connection in long:
                assert status_of(connection) == 100
                connection.sendall(body)
            assert requests.post(server.url + "/api/v1/search", data=body).status_code == 200
            assert select.select(long, [], [], 0)[0] == []
        while len(lines := Path("access.log").read_text().splitlines()) < 8:
            time.sleep(0.05)
    assert sorted(json.loads(line)["status"] for line in lines) == [200, 400] + [503] * 6


def test_a_program_that_holds_the_files_lock_stalls_no_search(server, body):
    with closing(sqlite3.connect("m.db")) as database:
        database.execute("BEGIN EXCLUSIVE")
        assert is_answered(server, body)
