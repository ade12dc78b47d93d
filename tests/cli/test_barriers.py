"""The emulator notices when any one of the kernels' barriers is taken out."""

import pytest
from conftest import BUILD, ROOT

BARRIERS = [
    f"{file.name}:{number}"
    for file in sorted((ROOT / "kernels/cuda").iterdir())
    for number, line in enumerate(file.read_text().splitlines(), 1)
    if "__syncthreads()" in line or "__syncwarp()" in line
]


@pytest.mark.parametrize("barrier", BARRIERS)
def test_without_it_the_operations_have_a_race(hetra, barrier):
    hetra.environment["HETRA_EMULATOR_DROP_BARRIER"] = f"/{barrier}"
    hetra.program = BUILD / "bin/hetra_backend_tests"
    done = hetra.run("--gtest_filter=*/cuda_on_host")
    assert done.returncode < 0
    assert "a race" in done.stderr or "has not written" in done.stderr
