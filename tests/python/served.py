"""A market with three sites' models, and servers of it on the loopback interface."""

import shutil
import socket
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest
from conftest import BUILD, ROOT, needs

import hetra

SAMPLES = ROOT / "tests/formats"
TOKEN = "s3cret-token"
ODD_NAME = "<img src=x onerror=\"document.title='owned'\"> a/b?c=d&e+f%20é"


def site(centre, seed, rows=300):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(centre, 1, (rows, 3)), columns=["rooms", "area", "age"])
    return table.assign(zone=rng.choice(["in", "out"], rows), price=centre * table["rooms"] + table["area"])


def fill(market):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hetra.Note)
        for seed, (name, centre) in enumerate({"north": 0, "south": 8, ODD_NAME: 16}.items()):
            rows = site(centre, seed).drop(columns=["age"] * (name == "south"))
            spec = hetra.spec.create(rows, exclude="price", size=20, unit={"area": "m2"})
            about = {"tags": ["homes", f"t{seed}"], "description": f"<script>alert({seed})</script>", "target": "price"}
            market.add(name, hetra.train(rows, target="price"), spec, **about)


class Server:
    def __init__(self, folder, *flags, token=True):
        (folder / "token").write_text(TOKEN + "\n")
        command = [BUILD / "bin/hetra", "market", "serve", folder / "m.db", "--port", "0", "--quiet", *flags]
        self.process = subprocess.Popen(
            command + ["--token-file", folder / "token"] * token, stdout=subprocess.PIPE, text=True
        )
        self.url = self.process.stdout.readline().strip()
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.communicate()


def begun(server, length, route="search"):
    """A connection that has sent a request's headers and none of its body."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    head = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {length}\r\nExpect: 100-continue\r\n"
    connection.sendall(f"POST /api/v1/{route} HTTP/1.1\r\n{head}\r\n".encode())
    return connection


def status_of(connection):
    return int(connection.recv(1 << 16).split()[1])


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    needs((BUILD / "lib/hetra/http/server.so").exists(), "libmicrohttpd")
    path = tmp_path_factory.mktemp("market") / "m.db"
    fill(hetra.Market(path))
    return path


@pytest.fixture
def server(filled, tmp_path, monkeypatch):
    shutil.copy(filled, tmp_path)
    monkeypatch.setenv("HETRA_TOKEN", TOKEN)
    with Server(tmp_path) as running:
        yield running


@pytest.fixture
def mine():
    return pd.concat([site(0, 10, 150), site(8, 11, 100)], ignore_index=True)
