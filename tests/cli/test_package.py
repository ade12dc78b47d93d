"""hetra as other projects get it: installed and then moved, packed, and fetched from git."""

import json
import os
import platform
import shutil
import tarfile

import pytest
from conftest import BUILD, ROOT, needs
from projects import git_origin, run

EXPECTED = {
    "diffs": "3 subgroups",
    "market": "long rods predicts",
    "sensors": "celsius adds 273.15",
    "rods": "40 rods cool by 0.10\n20 rods cool by 0.30",
}


def build_project(source, folder, *options):
    run("cmake", "-S", source, "-B", folder, *options)
    run("cmake", "--build", folder, "--parallel", os.cpu_count())


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_a_moved_tree_finds_its_own_libraries_and_modules(prefix):
    info = json.loads(run(prefix / "bin/hetra", "info", "--json"))
    assert info == json.loads(run(BUILD / "bin/hetra", "info", "--json"))
    for file in [*prefix.glob("bin/*"), *prefix.glob("lib*/*.so"), *prefix.glob("lib*/hetra/**/*.so")]:
        assert str(BUILD) not in run("readelf", "--dynamic", file)
    for file in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(ROOT) not in file.read_text()


def test_only_the_api_is_exported_under_a_versioned_soname(prefix):
    headers = "".join(file.read_text() for file in prefix.glob("include/**/*.h*"))
    for library in prefix.glob("lib*/libhetra*.so"):
        interface = "0" if library.name.startswith("libhetra_c") else "0.2"
        assert f"[{library.name}.{interface}]" in run("readelf", "--dynamic", library)
        lines = run("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
        symbols = [line.split(" ", 2)[2].split(" for ")[-1].split("(")[0].split("[")[0] for line in lines]
        # libhetra_c_mpi shares the last message through this one.
        for symbol in set(symbols) - {"hetra::c::record_failure"}:
            assert symbol.startswith(("hetra::", "hetra_")), symbol
            assert all(part.lstrip("~") in headers for part in symbol.split("::")), symbol
        assert not [line for line in lines if "Eigen" in line or "backend" in line]


def test_find_package_builds_the_examples(prefix, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "mine")
    build_project(tmp_path / "mine", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    for name, text in EXPECTED.items():
        if (BUILD / f"bin/hetra_example_{name}").exists():
            assert text in run(tmp_path / f"build/hetra_example_{name}")


def test_pkg_config_serves_c_and_a_caller_with_its_own_eigen(prefix, tmp_path):
    (tmp_path / "hetra").symlink_to(prefix)
    environment = os.environ | {"PKG_CONFIG_PATH": str(next(tmp_path.glob("hetra/lib*/pkgconfig")))}
    flags = run("pkg-config", "--cflags", "--libs", "hetra", "eigen3", env=environment).split()
    flags += [
        "-Wl,-rpath," + run("pkg-config", "--variable=libdir", "hetra", env=environment).strip(),
        "-o",
        tmp_path / "a",
    ]
    run("cc", "-std=c99", "-Wall", "-Wpedantic", "-Werror", ROOT / "examples/sensors.c", *flags)
    assert EXPECTED["sensors"] in run(tmp_path / "a")
    # Without optimisation none of Eigen's templates is inlined, so all of them could clash.
    processor = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
    run(
        "c++",
        "-std=c++20",
        processor,
        "-DEIGEN_MAX_ALIGN_BYTES=64",
        "-rdynamic",
        ROOT / "tests/callers/eigen_user.cpp",
        *flags,
    )
    assert run(tmp_path / "a") == "5 subgroups, equal sums\n"


@pytest.mark.parametrize(
    ("language", "source", "target"), [("C", "halves.c", "c_mpi"), ("Fortran", "sections.f90", "fortran_mpi")]
)
def test_the_mpi_targets_carry_mpi(prefix, tmp_path, language, source, target):
    needs(any(prefix.glob(f"lib*/libhetra_{target}.*")), f"hetra::{target}")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(mine {language})
        find_package(hetra 0.2 REQUIRED)
        add_executable(mine {ROOT}/tests/callers/{source})
        target_link_libraries(mine PRIVATE hetra::{target})
    """)
    build_project(tmp_path, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "libmpi" in run("readelf", "--dynamic", tmp_path / "build/mine")


def test_so_does_pkg_config(prefix, tmp_path):
    needs(any(prefix.glob("lib*/libhetra_c_mpi.*")), "MPI")
    (tmp_path / "hetra").symlink_to(prefix)
    environment = os.environ | {"PKG_CONFIG_PATH": str(next(tmp_path.glob("hetra/lib*/pkgconfig")))}
    flags = run("pkg-config", "--cflags", "--libs", "hetra-mpi", env=environment).split()
    run("cc", ROOT / "tests/callers/halves.c", *flags, "-o", tmp_path / "mine")
    assert "libmpi" in run("readelf", "--dynamic", tmp_path / "mine")


def test_the_archive_and_the_debian_package_run(tmp_path):
    has_dpkg = shutil.which("dpkg-shlibdeps")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, "-G", "TGZ;DEB" if has_dpkg else "TGZ")
    version = run(BUILD / "bin/hetra", "--version")
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        archive.extractall(tmp_path / "archive")
    assert run(next(tmp_path.glob("archive/*/bin/hetra")), "--version") == version
    if has_dpkg:
        package = next(tmp_path.glob("*.deb"))
        run("dpkg", "--extract", package, tmp_path / "root")
        assert run(tmp_path / "root/usr/bin/hetra", "--version") == version
        depends = run("dpkg-deb", "--field", package, "Depends")
        assert "libsqlite3" in depends
        assert "cublas" not in depends


def test_fetch_content_from_a_git_url(tmp_path):
    origin = git_origin(tmp_path / "origin")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(mine CXX)
        include(FetchContent)
        FetchContent_Declare(hetra GIT_REPOSITORY file://{origin} GIT_TAG main)
        FetchContent_MakeAvailable(hetra)
        foreach(name diffs market)
          add_executable(${{name}} {ROOT}/examples/${{name}}.cpp)
          target_link_libraries(${{name}} PRIVATE hetra::hetra)
        endforeach()
    """)
    options = ["-G", "Ninja"] if shutil.which("ninja") else []
    options += ["-DHETRA_CUDA=OFF", "-DCMAKE_BUILD_TYPE=Release"]
    run("cmake", "-S", tmp_path, "-B", tmp_path / "fetch", *options)
    # A build inside the fetched sources has this build's relative paths, and so comes from the compiler's cache.
    fetched = tmp_path / "fetch/_deps/hetra-src"
    if ccache := shutil.which("ccache"):
        options.append(f"-DCMAKE_CXX_COMPILER_LAUNCHER=sh;{ROOT}/cmake/cached-compile.sh;{ccache};{fetched}")
    run("cmake", "-S", tmp_path, "-B", fetched / "build", f"-DFETCHCONTENT_SOURCE_DIR_HETRA={fetched}", *options)
    run("cmake", "--build", fetched / "build", "--parallel", os.cpu_count(), "--target", "diffs", "market")
    for name in ("diffs", "market"):
        assert EXPECTED[name] in run(fetched / "build" / name)
