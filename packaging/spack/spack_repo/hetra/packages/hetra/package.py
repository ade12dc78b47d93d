"""The recipe for Spack 1.0 or later. It builds the clone that holds it."""

from pathlib import Path

from spack.package import conflicts, depends_on, variant, version, when
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Hetra(CMakePackage, CudaPackage):  # type: ignore[misc]
    """Mixed models with subgroups, and a market of trained models, on CPUs and GPUs."""

    git = Path(__file__).resolve().parents[6].as_uri()

    version("main", branch="main")

    variant("io", default=True, description="Tables, files, the command line and the C API")
    variant("shared", default=True, description="Shared libraries in place of archives")
    variant("mpi", default=True, when="+io", description="hetra-mpi, and MPI in the C API")
    variant("fortran", default=True, when="+io", description="The Fortran module")
    variant("http", default=False, when="+io", description="Serve markets, and reach served ones")
    variant("units", default=False, when="+io", description="Convert units with UDUNITS-2")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("cmake@3.22:", type="build")

    depends_on("eigen@3.4", type="build")
    depends_on("boost@1.74:", type="build")
    depends_on("fmt@9:")
    depends_on("liblbfgs")
    depends_on("utf8proc")

    with when("+io"):
        depends_on("cli11@2:", type="build")
        depends_on("fast-float", type="build")
        depends_on("nlohmann-json@3.11:", type="build")
        depends_on("pegtl@3", type="build")
        depends_on("libsodium")
        depends_on("sqlite")
        depends_on("zlib-api")

    depends_on("mpi", when="+mpi")
    depends_on("cuda@12:", when="+cuda")
    depends_on("curl", when="+http")
    depends_on("libmicrohttpd", when="+http")
    depends_on("udunits", when="+units")

    conflicts("%gcc@:11", msg="hetra needs C++20 as GCC 12 has it")
    conflicts("platform=darwin", msg="hetra runs on Linux")

    def cmake_args(self) -> list[str]:
        has = self.spec.satisfies
        chosen = {
            "CORE_ONLY": has("~io"),
            "STATIC": has("~shared"),
            "CUDA": has("+cuda"),
            "MPI": has("+mpi"),
            "FORTRAN": has("+fortran"),
            "HTTP": has("+http"),
            "UDUNITS": has("+units"),
        }
        # Otherwise CMake would take whichever of these the machine happens to have.
        unused = "ARROW BENCHMARKS EXCEL LIBLINEAR LIBSVM LIGHTGBM ONNX READSTAT TESTS XGBOOST".split()
        arguments = [
            self.define(f"HETRA_{name}", is_on) for name, is_on in (dict.fromkeys(unused, False) | chosen).items()
        ]
        if has("+cuda") and not has("cuda_arch=none"):
            arguments.append(self.define_from_variant("CMAKE_CUDA_ARCHITECTURES", "cuda_arch"))
        return arguments
