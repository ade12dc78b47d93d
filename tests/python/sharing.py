"""What the tests of shared files have in common."""

import json

import numpy as np
from conftest import ROOT

SAMPLES = ROOT / "tests/formats"
CLINIC = SAMPLES / "clinic"  # a made-up table, and the files that version 0.1 made of it


def auc(members, others):
    """The chance that a member has the smaller error."""
    gaps = np.subtract.outer(np.asarray(others), np.asarray(members))
    return (gaps > 0).mean() + (gaps == 0).mean() / 2


def numbers_in(content):
    """Every number in JSON, or in lines of it."""
    found = []
    decoder, text = json.JSONDecoder(parse_float=found.append), content.decode().strip()
    while text:
        text = text[decoder.raw_decode(text)[1] :].strip()
    return np.array(found, dtype=float)


def shown(values, content):
    """How many of these values stand in the file."""
    return int(np.isclose(np.ravel(values)[:, None], numbers_in(content), rtol=1e-13, atol=0).any(axis=1).sum())
