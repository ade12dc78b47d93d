# shellcheck shell=bash
# Sourced by the other scripts: goes to the project's root, and installs and builds on request.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# shellcheck disable=SC2034
build_packages=(
  g++ gfortran cmake ninja-build ccache libopenmpi-dev openmpi-bin
  libeigen3-dev libboost-dev liblbfgs-dev libsvm-dev libfmt-dev
  libxgboost-dev libcsv-dev zlib1g-dev libsqlite3-dev nlohmann-json3-dev libcli11-dev
  libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev python3-pytest
)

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

# install_onnxruntime FOLDER
# It is optional, so no failure stops the build. Without a package from the distribution, the headers come from
# conda-forge, and the library from the makers' wheel, because conda-forge's needs a newer libstdc++.
install_onnxruntime() {
  local target=$1/onnxruntime version=1.24.2
  [[ ! -e $target/lib/libonnxruntime.so ]] || return 0
  if [[ $(apt-cache policy libonnxruntime-dev 2>/dev/null) == *"Candidate: "[0-9]* ]]; then
    install_packages libonnxruntime-dev || true
  elif command -v micromamba >/dev/null; then
    echo "Installing ONNX Runtime $version into $target"
    install_packages python3-venv
    rm -rf "$target"
    mkdir -p "$target/lib"
    micromamba create -q -y --no-deps -p "$PWD/$target/conda" -c conda-forge "onnxruntime-cpp=$version=*cpu" &&
      python3 -m venv "$target/venv" &&
      "$target/venv/bin/pip" install -q --disable-pip-version-check --no-deps "onnxruntime==$version" &&
      cp -rL "$target/conda/include" "$target" &&
      cp "$target"/venv/lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.$version "$target/lib" &&
      cp "$target"/venv/lib/*/site-packages/onnxruntime/LICENSE "$target/LICENSE.txt" &&
      cp "$target"/venv/lib/*/site-packages/onnxruntime/ThirdPartyNotices.txt "$target" &&
      ln -s libonnxruntime.so.$version "$target/lib/libonnxruntime.so" ||
      echo "ONNX Runtime could not be installed; everything but ONNX models will work." >&2
    rm -rf "$target/conda" "$target/venv"
  else
    echo "ONNX models need ONNX Runtime. Install micromamba and run this again, or see docs/formats.md." >&2
  fi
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
