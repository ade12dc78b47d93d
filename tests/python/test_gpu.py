"""Tensors on a GPU: a stand-in's on the emulator, which has two GPUs, and PyTorch's where there is a real one."""

import copy
import ctypes
import os

import numpy as np
import pytest
from conftest import BUILD

import hetra

EMULATOR = BUILD / "tests/cuda_on_host/cuda_on_host.so"
ROWS = np.random.default_rng(0).normal(size=(200, 3))
DOMAINS = np.arange(200) % 10
CUDA = 2  # DLPack's code


@pytest.fixture
def emulator(monkeypatch):
    monkeypatch.setenv("HETRA_CUDA_MODULE", str(EMULATOR))
    library = ctypes.CDLL(str(EMULATOR))
    library.emulator_create_stream.restype = library.emulator_produce.restype = ctypes.c_void_p
    library.emulator_produce.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]
    library.emulator_order.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
    return library


class Header(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (("data", ctypes.c_void_p), ("device_type", ctypes.c_int32), ("device_id", ctypes.c_int32))


class GpuTensor:
    """Still being written on a side stream. Until a reader's stream has been told to wait for that, it holds NaN."""

    def __init__(self, emulator, array, gpu):
        self.emulator, self.array, self.gpu, self.dtype = emulator, array, gpu, array.dtype
        self.shape = array.shape
        self.side_stream = emulator.emulator_create_stream(gpu)
        self.data = emulator.emulator_produce(self.side_stream, array.ctypes.data, array.nbytes)

    def __getitem__(self, key):
        part = copy.copy(self)
        part.array = self.array[key]
        part.data += part.array.ctypes.data - self.array.ctypes.data
        return part

    def __dlpack_device__(self):
        return CUDA, self.gpu

    def __dlpack__(self, *, stream=-1, **_):
        assert stream != 0, "DLPack forbids 0"
        if stream != -1:
            self.emulator.emulator_order(self.side_stream, stream)
        capsule = self.array.__dlpack__()
        contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        header = Header.from_address(contents(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor"))
        header.data, header.device_type, header.device_id = self.data, CUDA, self.gpu
        return capsule


def results(make_rows, context=None):
    spec = hetra.spec.create(make_rows(), size=3, steps=3, context=context)
    summaries = hetra.diffs.Summaries(global_="x", varying="z")
    summaries.add(make_rows(), DOMAINS, context=context)
    fit = hetra.diffs.fit(summaries, noise_variance=1, effect_variance=1, max_subgroups=1)
    return spec.details["backend"], [*spec.points.to_numpy().flat, fit.reml_log_likelihood]


def on_host(array):
    return pytest.approx(results(lambda: array, hetra.Context(device="cpu"))[1], abs=1e-7)


@pytest.mark.parametrize("gpu", [0, 1])
@pytest.mark.parametrize("names_stream", [False, True])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_tensor_is_read_on_its_own_gpu_once_its_stream_has_written_it(emulator, gpu, names_stream, dtype):
    array = ROWS.astype(dtype)
    context = hetra.Context(stream=emulator.emulator_create_stream(gpu)) if names_stream else None
    backend, found = results(lambda: GpuTensor(emulator, array, gpu), context)
    assert backend == "cuda"
    assert found == on_host(array)


@pytest.mark.filterwarnings("ignore::hetra.Note")
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_many_responses_are_fitted_where_they_lie(emulator, dtype):
    table = {"x": ROWS[:, 0], "a": DOMAINS}
    # The last is left to the single solver, which says that the terms explain it.
    cells = np.c_[ROWS[:, 1:] + ROWS[DOMAINS, :2], ROWS[::-1], DOMAINS % 2 + 0 * ROWS[:, 0]].astype(dtype)

    def models(responses, **hardware):
        fits = hetra.diffs.fit_each(table, "y ~ x + (1 | a)", responses=responses, context=hetra.Context(**hardware))
        return fits.details["backend"], fits.models.log_likelihood.tolist()

    known = pytest.approx(models(cells, device="cpu")[1], abs=1e-7, nan_ok=True)
    assert models(GpuTensor(emulator, cells, 1)) == ("cuda", known)
    for layout in (np.ascontiguousarray, np.asfortranarray):
        assert models(layout(cells), device="cuda") == ("cuda", known)


def test_the_bootstrap_draws_the_same_on_a_gpu(emulator):
    table = {"x": ROWS[:, 0], "a": DOMAINS, "y": np.floor(np.exp(1 + ROWS[:, 1] / 2 + ROWS[DOMAINS, 2] / 2))}
    options = {"family": "negative-binomial", "max_subgroups": 1, "bootstrap": 2, "quadrature": 1}
    with pytest.warns(hetra.Note, match="too narrow"):
        known, found = (
            hetra.diffs.fit(table, "y ~ x + (1 | a)", context=hetra.Context(device=device), **options)
            for device in ("cpu", "cuda")
        )
    assert found.details["bootstrap"]["backend"] == "cuda"
    assert found.replicates.to_numpy() == pytest.approx(known.replicates.to_numpy(), rel=1e-3)


def test_calls_share_their_streams_and_memory_until_those_are_released(emulator):
    emulator.emulator_kept_bytes.restype = ctypes.c_size_t
    on_gpu = hetra.Context(device="cuda")
    hetra.release_gpu_memory()
    first = results(lambda: ROWS, on_gpu)
    streams = emulator.emulator_count_streams()
    assert results(lambda: ROWS, on_gpu) == first
    assert emulator.emulator_count_streams() == streams
    assert emulator.emulator_kept_bytes() >= ROWS.nbytes
    hetra.release_gpu_memory()
    assert emulator.emulator_kept_bytes() == 0
    assert results(lambda: ROWS, on_gpu) == first
    assert emulator.emulator_count_streams() == streams + 2


def test_a_call_has_its_own_budget_and_may_call_hetra_from_its_progress(emulator):
    with pytest.raises(hetra.DataError, match="GPU memory at once, and the budget is 0 KiB"):
        results(lambda: ROWS, hetra.Context(device="cuda", memory_budget=1000))
    inner = []

    def progress(*_):
        inner.append(results(lambda: ROWS, hetra.Context(device="cuda")))

    assert results(lambda: ROWS, hetra.Context(device="cuda", progress=progress)) == inner[0]


def test_a_context_for_another_gpu_is_refused(emulator):
    with pytest.raises(hetra.InvalidArgument, match="the data are on GPU 1, and the context is for GPU 0"):
        hetra.spec.create(GpuTensor(emulator, ROWS, 1), context=hetra.Context(gpu=0))


def test_a_full_gpu_is_a_note_for_host_rows_and_an_error_for_its_own(emulator, monkeypatch):
    tensor = GpuTensor(emulator, ROWS, 0)
    monkeypatch.setenv("HETRA_EMULATOR_FAULT", "full")
    monkeypatch.setenv("HETRA_PREFER_GPU", "1")
    with pytest.warns(hetra.Note, match="going on with the CPU: .*out of memory"):
        assert hetra.spec.create(ROWS).details["backend"] == "cpu"
    with pytest.raises(hetra.DeviceError, match="out of memory"):
        hetra.spec.create(tensor)
    assert not hetra.info(check=True, context=hetra.Context(device="cuda"))["check"]["ok"]
    assert hetra.info(check=True, context=hetra.Context(device="cpu"))["check"]["ok"]


def test_pytorchs_tensors_on_each_gpu_and_a_side_stream():
    torch = pytest.importorskip("torch")
    if "HETRA_CUDA_MODULE" in os.environ or not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    for gpu in range(torch.cuda.device_count()):
        ready = torch.tensor(ROWS, device=gpu)
        torch.cuda.synchronize(gpu)

        def written_late(ready=ready):
            rows = torch.full_like(ready, torch.nan)
            torch.cuda._sleep(200_000_000)
            return rows.copy_(ready)

        with torch.cuda.stream(torch.cuda.Stream(gpu)):
            assert results(written_late)[1] == on_host(ROWS)
        assert results(ready.clone)[1] == on_host(ROWS)
