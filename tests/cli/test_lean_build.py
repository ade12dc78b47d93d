"""The builds for HPC sites: the numerical library alone, archives, and ranges for profilers."""

import json
import os
import platform
import re
import shutil
import subprocess

import pytest
from conftest import BUILD, GAPMINDER, GAPMINDER_FIT, ROOT, needs
from projects import git_origin, run

QUICK = ["-G", "Ninja"] if shutil.which("ninja") else []
CORE = {"BOOST_MATH", "Eigen3", "fmt", "lbfgs", "utf8proc"}
OPTIONAL = {"linear", "NVTX", "svm"}


def installed(folder, *options):
    """A build inside the sources has this build's relative paths, so much of it comes from the compiler's cache."""
    source = git_origin(folder / "source")
    (source / "docs").mkdir()
    prefix = folder / "prefix"
    run("cmake", "-S", source, "-B", source / "build", *QUICK, f"-DCMAKE_INSTALL_PREFIX={prefix}", *options)
    run("cmake", "--build", source / "build", "--parallel", os.cpu_count())
    run("cmake", "--install", source / "build")
    return prefix


def flags_of(prefix, *others):
    environment = os.environ | {"PKG_CONFIG_PATH": str(next(prefix.glob("lib*/pkgconfig")))}
    return run("pkg-config", "--cflags", "--libs", "hetra", *others, env=environment).split()


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    return installed(tmp_path_factory.mktemp("core"), "-DHETRA_CORE_ONLY=ON", "-DHETRA_CUDA=OFF")


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    return installed(tmp_path_factory.mktemp("static"), "-DHETRA_STATIC=ON", "-DHETRA_CUDA=OFF")


def test_the_core_looks_for_five_libraries(core):
    cache = (core.parent / "source/build/CMakeCache.txt").read_text()
    assert set(re.findall(r"^(\w+?)_(?:INCLUDE_)?DIR:PATH", cache, re.MULTILINE)) == CORE | OPTIONAL
    assert [file.name for file in core.glob("lib*/*.so")] == ["libhetra.so"]
    assert not (core / "bin").exists()


@pytest.mark.parametrize(("example", "text"), [("diffs", "3 subgroups"), ("market", "long rods predicts")])
def test_the_core_runs_both_methods(core, tmp_path, example, text):
    rpath = f"-Wl,-rpath,{next(core.glob('lib*'))}"
    run("c++", "-std=c++20", ROOT / f"examples/{example}.cpp", *flags_of(core), rpath, "-o", tmp_path / "a")
    assert text in run(tmp_path / "a")


def test_archives_serve_every_language_through_cmake(static, tmp_path):
    run("cmake", "-S", ROOT / "examples", "-B", tmp_path, *QUICK, f"-DCMAKE_PREFIX_PATH={static}")
    run("cmake", "--build", tmp_path, "--parallel", os.cpu_count())
    for name in ("diffs", "market", "sensors", "rods"):
        program = f"hetra_example_{name}"
        if (BUILD / "bin" / program).exists():
            assert "libhetra" not in run("readelf", "--dynamic", tmp_path / program)
            assert run(tmp_path / program) == run(BUILD / "bin" / program)


def test_an_archive_serves_c_and_keeps_its_eigen_apart_from_the_callers(static, tmp_path):
    run("cc", ROOT / "examples/sensors.c", *flags_of(static), "-o", tmp_path / "a")
    assert "celsius adds 273.15" in run(tmp_path / "a")
    processor = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
    source = ROOT / "tests/callers/eigen_user.cpp"
    flags = [processor, "-DEIGEN_MAX_ALIGN_BYTES=64", source, *flags_of(static, "eigen3")]
    run("c++", "-std=c++20", *flags, "-o", tmp_path / "a")
    assert run(tmp_path / "a", env=os.environ | {"HETRA_CPU_LEVEL": "baseline"}) == "5 subgroups, equal sums\n"


def test_an_archive_finds_its_modules(static, tmp_path):
    def level(program, **environment):
        return json.loads(run(program, "info", "--json", env=os.environ | environment))["cpu"]["level"]

    shutil.copy(static / "bin/hetra", tmp_path)
    assert level(tmp_path / "hetra") == level(BUILD / "bin/hetra")
    assert level(tmp_path / "hetra", HETRA_MODULE_FOLDER=str(tmp_path)) == "baseline"
    elsewhere = ["cmake", "--install", static.parent / "source/build", "--prefix", tmp_path / "other"]
    assert b"knows its prefix" in subprocess.run(elsewhere, capture_output=True, check=False).stderr


def test_cmake_downloads_nothing():
    files = run("git", "ls-files", "*.cmake", "*CMakeLists.txt", cwd=ROOT).split()
    assert len(files) > 30
    for file in files:
        assert not re.search(r"FetchContent|ExternalProject|DOWNLOAD|scripts/fetch", (ROOT / file).read_text()), file


def test_a_profiler_sees_each_stage(hetra):
    profiler = BUILD / "lib/libtest_profiler.so"
    needs(profiler.exists(), "NVTX")
    hetra.environment["NVTX_INJECTION64_PATH"] = str(profiler)
    result = hetra.run("diffs", "fit", GAPMINDER, *GAPMINDER_FIT, "--json")
    started = dict(re.findall(r"^start (\d+) (.*)", result.stderr, re.MULTILINE))
    assert set(json.loads(result.stdout)["seconds"]) <= set(started.values())
    assert sorted(re.findall(r"^end (\d+)", result.stderr, re.MULTILINE)) == sorted(started)
