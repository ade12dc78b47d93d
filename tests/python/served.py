"""A market with three sites' models, and servers of it on the loopback interface."""

import subprocess
import warnings

import numpy as np
import pandas as pd
from conftest import BUILD

import hetra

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
