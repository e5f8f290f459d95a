# Installs what ./dev needs. It sources this file, with $root set.
# shellcheck shell=bash disable=SC2154

# What is downloaded goes here. Clones can share one such folder.
downloads=${DIMWISE_DOWNLOADS:-$root/build}
venv=$downloads/venv
conda=$downloads/conda

# Debian packages. CMake fetches a library that is missing, so elsewhere only the tools matter.
build_packages=(g++ cmake ninja-build ccache libfmt-dev libprotozero-dev libcli11-dev
                nlohmann-json3-dev libtomlplusplus-dev libhwy-dev libopenblas-dev libgtest-dev
                libbenchmark-dev libxxhash-dev libjemalloc-dev libfast-float-dev)

say() { echo "dev: $*" >&2; }
has() { command -v "$1" >/dev/null; }

is_installed() {
  case $1 in
    g++) has c++ ;;
    ninja-build) has ninja ;;
    clang-19) has clang++-19 ;;
    g++-aarch64-linux-gnu) has aarch64-linux-gnu-g++ ;;
    g++-mingw-w64-x86-64-posix) has x86_64-w64-mingw32-g++-posix ;;
    qemu-user) has qemu-aarch64 ;;
    wine64) [[ -x /usr/lib/wine/wine64 ]] ;;
    xz-utils) has xz ;;
    clang-tools-19) has clang-query-19 ;;
    llvm-19) has llvm-symbolizer-19 ;;
    ccache | chromium | fish | zsh) has "$1" || ! has apt-get ;; # One can do without these.
    python3-venv) python3 -c 'import ensurepip' ;;
    python3-dev) [[ -f $(python3 -c 'import sysconfig as s; print(s.get_path("include"))')/Python.h ]] ;;
    lib*-dev | nlohmann-json3-dev)
      ! has apt-get || [[ $(dpkg-query -W -f='${db:Status-Status}' "$1") == installed ]] ;;
    *) has "$1" ;;
  esac >/dev/null 2>&1
}

need() {
  local package missing=() sudo=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! has apt-get; then
    say "please install what Debian calls: ${missing[*]}"
    exit 2
  fi
  say "installing with apt-get: ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" </dev/null >&2
}

# need_requirements FILE. A copy of the file in the environment records that it is installed.
need_requirements() {
  cmp -s "$root/$1" "$venv/$1" && return
  need python3-venv python3-dev
  say "installing $1 into $venv"
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$root/$1" >&2
  cp "$root/$1" "$venv/"
}

need_python() { need_requirements requirements-dev.txt; }

# The oldest supported ONNX Runtime, as an oracle. Put first on PYTHONPATH, it hides the venv's.
need_oldest_runtime() {
  export DIMWISE_OLDEST_RUNTIME=$downloads/onnxruntime-1.24
  [[ -d $DIMWISE_OLDEST_RUNTIME/onnxruntime ]] && return
  need_python
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-deps \
    --target "$DIMWISE_OLDEST_RUNTIME" onnxruntime==1.24.2 >&2
}

# from_conda_forge PREFIX ARGUMENT...
from_conda_forge() {
  if ! has micromamba; then
    say "please install micromamba, to get this from conda-forge: ${*:2}"
    exit 2
  fi
  say "installing from conda-forge into $1"
  micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge \
    "${@:2}" >&2
}

has_conda() { cmp -s "$root/requirements-conda.txt" "$conda/requirements-conda.txt"; }

# Its Python has the version of the venv's, so that both load the same extension modules.
need_conda() {
  has_conda && return
  need_python
  local version
  version=$("$venv/bin/python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
  from_conda_forge "$conda" --file "$root/requirements-conda.txt" "python=$version"
  cp "$root/requirements-conda.txt" "$conda/"
}

# need_newer PROGRAM VERSION PACKAGE puts conda-forge's build of a program first on the path, unless
# the one that is there has at least that version. Debian's may not.
need_newer() {
  local found prefix=$downloads/$3
  found=$("$1" --version 2>/dev/null | grep -oE '[0-9]+(\.[0-9]+)+' | head -n 1) || true
  printf '%s\n' "$2" "${found:-0}" | sort --check=quiet --version-sort && return
  [[ -x $prefix/bin/$1 ]] || from_conda_forge "$prefix" "$3>=$2"
  PATH=$prefix/bin:$PATH
}

# Sets `library_sources` to the CMake flags that build our libraries for another system. They are
# Debian's copies, so that this needs no other server: the sources of two, and the rest's headers.
need_library_sources() {
  local folder=$downloads/sources name
  need "${build_packages[@]}" xz-utils
  if [[ ! -d $folder/headers ]]; then
    say "getting the sources of fmt and Highway into $folder"
    mkdir -p "$folder"/{lists/partial,parts,fmt,highway}
    (
      cd "$folder" || exit
      # apt keeps these lists to itself, so the system's settings stay as they are.
      # shellcheck disable=SC2016
      apt-get indextargets --format 'deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(REPO_URI) $(RELEASE) main' \
        'Label: Debian' 'Identifier: Packages' | sort -u >debian.list
      local apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/debian.list" -o APT::Sandbox::User=root
                 -o "Dir::Etc::SourceParts=$folder/parts" -o "Dir::State::Lists=$folder/lists"
                 -o "Dir::Cache=$folder/cache")
      "${apt[@]}" update
      "${apt[@]}" source --download-only fmtlib highway
      tar -xf fmtlib_*.orig.tar.* -C fmt --strip-components=1
      tar -xf highway_*.orig.tar.* -C highway --strip-components=1
      mkdir headers
      ln -s /usr/include/{CLI,fast_float,nlohmann,protozero,toml++,xxhash.h} headers
    ) >&2
  fi
  library_sources=("-DFETCHCONTENT_SOURCE_DIR_"{"FMT=$folder/fmt","HIGHWAY=$folder/highway"}
                   -DFETCHCONTENT_SOURCE_DIR_GOOGLETEST=/usr/src/googletest)
  for name in CLI11 FAST_FLOAT NLOHMANN_JSON PROTOZERO TOMLPLUSPLUS XXHASH; do
    library_sources+=("-DFETCHCONTENT_SOURCE_DIR_$name=$folder/headers")
  done
}

# Puts Emscripten last on the path, so that its own clang, Python and Node hide nothing.
need_emscripten() {
  local prefix=$downloads/emscripten
  [[ -x $prefix/bin/em++ ]] || from_conda_forge "$prefix" emscripten=4.0.9
  # The Binaryen that comes with that package is too old for it.
  [[ -x $downloads/binaryen/bin/wasm-opt ]] || from_conda_forge "$downloads/binaryen" binaryen=121
  PATH=$PATH:$prefix/bin
  export EMSDK_PYTHON=$prefix/bin/python3 EM_BINARYEN_ROOT=$downloads/binaryen
}

need_node_packages() {
  need_newer node 20.19 nodejs
  cmp -s "$root/js/package-lock.json" "$root/js/node_modules/package-lock.json" && return
  (cd "$root/js" && npm ci --silent --no-audit --no-fund --ignore-scripts) >&2
  cp "$root/js/package-lock.json" "$root/js/node_modules/"
}

need_wheel_tools() {
  need "${build_packages[@]}" git
  need_python
  need_newer patchelf 0.14.5 patchelf
}

# One for which the package is built for the stable ABI.
need_newer_python() {
  has micromamba || return 0
  export DIMWISE_NEWER_PYTHON=$downloads/python-3.12/bin/python
  [[ -x $DIMWISE_NEWER_PYTHON ]] || from_conda_forge "$downloads/python-3.12" python=3.12
}

# The libraries that have adapters. libc++ has std::mdspan.
need_extras() {
  need libeigen3-dev libdlpack-dev libopencv-core-dev clang-19 libc++-19-dev libc++abi-19-dev
  need_conda
}

need_peers() {
  need_python
  need_requirements requirements-bench.txt
  need_conda
  need_newer cargo 1.95 rust
}
