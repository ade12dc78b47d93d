# shellcheck shell=bash
# Sourced by the other scripts: goes to the project's root, and installs and builds on request.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# shellcheck disable=SC2034
build_packages=(
  g++ gfortran cmake ninja-build ccache libopenmpi-dev openmpi-bin
  libeigen3-dev libboost-dev liblbfgs-dev libsvm-dev liblinear-dev libfmt-dev libfast-float-dev
  libxgboost-dev zlib1g-dev libsqlite3-dev libsodium-dev nlohmann-json3-dev libcli11-dev
  libprotozero-dev libudunits2-dev libutf8proc-dev tao-pegtl-dev
  libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev python3-pytest
)
# What the R sources and their tests load. The linter needs them too, to know their functions.
# shellcheck disable=SC2034
r_packages=(r-cran-{broom,emmeans,jsonlite,lme4,lmertest,mass,nlme,testthat})

install_packages() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. These packages, or their like, are needed:" >&2
    echo "  $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Without sudo nothing is installed. If the build fails, run as root: apt-get install ${missing[*]}" >&2
      return
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  # One broken source fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# install_runtimes FOLDER: the optional libraries for other programs' models and tables and for HTTP, as the
# distribution's packages or else as copies under that folder.
install_runtimes() {
  install_packages python3-venv
  install_packages libzip-dev libpugixml-dev libreadstat-dev libmicrohttpd-dev libcurl4-openssl-dev || true
  scripts/fetch-lightgbm "$1/lightgbm"
  scripts/fetch-arrow "$1/arrow"
  scripts/fetch-libxls "$1/xls"
  if [[ $(apt-cache policy libonnxruntime-dev 2>/dev/null) == *"Candidate: "[0-9]* ]]; then
    install_packages libonnxruntime-dev || true
  else
    scripts/fetch-onnxruntime "$1/onnxruntime"
  fi
}

# install_cuda_tools FOLDER: for the tests of the machine code, CuTe's headers and the disassembler.
install_cuda_tools() {
  if [[ -f $1/cuda-tools/installed ]] || ! command -v nvcc >/dev/null; then return; fi
  "$1/venv/bin/pip" install -q --disable-pip-version-check --no-deps --upgrade --target "$1/cuda-tools" \
    nvidia-cutlass==4.2.0.0 nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm
  touch "$1/cuda-tools/installed"
}

# configure_everything: build/ with the tests, and with the Python module in an environment of its own.
configure_everything() {
  install_packages "${build_packages[@]}" python3-venv python3-dev r-base-core
  install_runtimes build
  [[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
  build/venv/bin/pip install -q --disable-pip-version-check -r tests/python/requirements.txt
  configure build -DHETRA_NATIVE=OFF -DHETRA_TESTS=ON -DHETRA_PYTHON=ON -DPython_EXECUTABLE="$PWD/build/venv/bin/python"
}

# configure FOLDER [CMAKE OPTION]...
configure() {
  local folder=$1 generator=()
  shift
  if [[ ! -f $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then generator=(-G Ninja); fi
  cmake -S . -B "$folder" "${generator[@]}" --log-level=NOTICE ${CI:+-DHETRA_WARNINGS_AS_ERRORS=ON} "$@"
}

# build FOLDER [TARGET]...
build() {
  (($# > 1)) || set -- "$1" all
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:2}"
}

# timed NAME COMMAND...: says how long it took, and at the end of .ci/run says so again.
timed() {
  local start=$SECONDS
  "${@:2}"
  printf '%5d s  %s\n' $((SECONDS - start)) "$1" | tee -a "${HETRA_TIMES:-/dev/null}"
}

# run_tests FOLDER [CTEST OPTION]...
run_tests() {
  ctest --parallel "$(nproc)" --output-on-failure --no-tests=error --test-dir "$@"
}
