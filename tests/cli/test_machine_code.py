"""The kernels' machine code, and the emulator against CuTe, which is NVIDIA's own account of the instructions."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from conftest import BUILD, ROOT, needs

TOOLS = BUILD / "cuda-tools"
CUTE = TOOLS / "cutlass_library/source/include"
SOURCES = ROOT / "tests/cuda_on_host"


def output(*command):
    path = os.pathsep.join([os.environ["PATH"], str(TOOLS / "nvidia/cu13/bin")])
    return subprocess.check_output([str(word) for word in command], text=True, env=os.environ | {"PATH": path})


@pytest.fixture(scope="module", autouse=True)
def _toolkit():
    needs(shutil.which("nvcc") and CUTE.exists(), "the CUDA toolkit and the tools that scripts/test installs")


@pytest.fixture(scope="module")
def kernels():
    report = output(sys.executable, ROOT / "scripts/kernel_report.py", BUILD / "lib/hetra/cuda.so", "--json")
    return {kernel["name"]: kernel for kernel in json.loads(report)}


def test_the_emulators_layouts_are_cutes(tmp_path):
    output("nvcc", "-std=c++17", "-I", CUTE, SOURCES / "cute/print_layouts.cu", "-o", tmp_path / "print")
    assert output(tmp_path / "print") == (SOURCES / "fragment_layouts.hpp").read_text()


def test_the_tensor_instructions_get_their_registers_as_cutes_do(tmp_path):
    def listing(*flags):
        source = SOURCES / "cute/same_instructions.cu"
        includes = ["-I", CUTE, "-I", ROOT / "kernels"]
        output("nvcc", "-std=c++20", "-arch=sm_90", *flags, *includes, "-cubin", source, "-o", tmp_path / "k.cubin")
        return output("cuobjdump", "--dump-sass", tmp_path / "k.cubin")

    ours = listing()
    assert all(opcode in ours for opcode in ("DMMA.8x8x4", "DMMA.16x8x8", "HMMA.16816.F32"))
    assert ours == listing("-DTHROUGH_CUTE")


def test_the_check_launches_every_kernel(hetra, emulator, kernels):
    assert hetra.json("info", "--check", "--device", "cuda")["check"]["ok"]
    launched = {f"{address:016x}" for address in emulator()["kernels"]}
    symbols = [
        line.split(maxsplit=2) for line in output("nm", "-C", hetra.environment["HETRA_CUDA_MODULE"]).splitlines()
    ]

    def family(name):
        return name.replace("(anonymous namespace)::", "").split("(")[0].split("<")[0].split("::")[-1]

    found = Counter(family(symbol[2]) for symbol in symbols if symbol[0] in launched)
    assert found == Counter(map(family, kernels))


@pytest.mark.parametrize("precision", ["double", "float"])
def test_the_moments_of_64_columns_spill_nothing(kernels, precision):
    # On an H200, 8 warps with a whole tile unrolled in their registers were 7 to 13% faster than 12 that spill.
    kernel = kernels[f"moment_partials<{precision}, TileShape<8, false>>"]
    assert 65536 // (32 * kernel["registers"]) >= 8
    assert not any(loop["counts"]["spill"] for loop in kernel["loops"])


@pytest.mark.parametrize("precision", ["double", "float"])
def test_the_kernel_sums_of_64_columns_waste_little(kernels, precision):
    kernel = kernels[f"product_partials<{precision}, TileShape<8, false>>"]
    assert 65536 // (32 * kernel["registers"]) >= 16
    inner = max((loop["counts"] for loop in kernel["loops"]), key=lambda counts: counts["tensor"])
    # The instructions could need up to eight moves each, were the operands not kept in their order.
    assert inner["move"] <= inner["tensor"]
    assert inner["global"] == 0


def test_the_domain_tasks_keep_their_scratch_in_shared_memory(kernels):
    in_shared = [kernel for name, kernel in kernels.items() if "_task<" in name and name.endswith("true>")]
    assert len(in_shared) == 9
    for kernel in in_shared:
        counts = sum((Counter(loop["counts"]) for loop in kernel["loops"]), Counter())
        assert counts["shared"] > counts["global"], kernel["name"]
