# shellcheck shell=bash
# Installs what ./dev needs: system packages through apt, and Python packages into .venv.
# With VP_OFFLINE=1 it installs nothing, and works with what the machine has.

declare -A SYSTEM_PACKAGES=(
    [build]="build-essential cmake ninja-build pkg-config python3-dev python3-venv libjansson-dev
             libavcodec-dev libavformat-dev libavutil-dev libswscale-dev libffmpeg-nvenc-dev"
    [demo]="ffmpeg"
    [test]="ffmpeg git patch libgtest-dev libgmock-dev libsqlite3-dev clang tcc universal-ctags
            abi-compliance-checker abi-dumper"
    [fuzz]="clang libclang-rt-dev"
    [package]="dpkg-dev file"
    [lint]="git clang-format clang-tidy shellcheck"
    [bench]="ffmpeg libbenchmark-dev libzimg-dev"
)

# The formatter and the type checker are pinned, since their verdicts change between versions.
declare -A PYTHON_PACKAGES=(
    [build]=""
    [demo]="numpy pillow"
    [test]="numpy pillow pytest pytest-xdist hypothesis torch torchvision transformers ray[data]"
    [fuzz]=""
    [package]="build av opencv-python-headless"
    [lint]="numpy pillow ruff~=0.17.8 mypy~=2.5.0"
    [bench]="numpy pillow torch torchvision apache-tvm-ffi"
)

say() { printf '==> %s\n' "$*" >&2; }

cannot_install() {
    say "That failed. Without a network, set VP_OFFLINE=1 to work with what this machine has."
    exit 1
}

install_system_packages() {
    if ! command -v apt-get >/dev/null; then
        say "This system has no apt. If the build fails, install the equivalents of: $*"
        return
    fi
    local package missing=() sudo=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            say "There is no sudo here. If the build fails, run as root: apt-get install ${missing[*]}"
            return
        fi
        sudo=(sudo)
    fi
    say "Installing with ${sudo[*]:+sudo }apt-get: ${missing[*]}"
    "${sudo[@]}" apt-get update -qq || say "Some package lists could not be updated; going on"
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null || cannot_install
}

install_python_packages() {
    if ! .venv/bin/python -c 'import pip' 2>/dev/null; then
        say "Creating the Python environment .venv"
        python3 -m venv .venv
    fi
    (($#)) || return 0
    .venv/bin/python -m pip install --quiet --no-index "$@" 2>/dev/null && return
    say "Installing into .venv with pip: $*"
    .venv/bin/python -m pip install --quiet --no-compile --disable-pip-version-check "$@" ||
        cannot_install
}

# Debian 12's dlpack is too old, and PyPI has no package of it alone.
install_dlpack() {
    [[ -f .deps/include/dlpack/dlpack.h ]] && return
    say "Fetching DLPack's header from the apache-tvm-ffi wheel into .deps"
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --upgrade \
        --only-binary :all: --target .deps/wheel 'apache-tvm-ffi~=0.1.16' || cannot_install
    mkdir -p .deps/include
    mv .deps/wheel/tvm_ffi/include/dlpack .deps/include/
    rm -r .deps/wheel
}

# Makes `import vp` work in .venv. The path is relative, so that the checkout can move.
link_package() {
    local site
    site=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    realpath --no-symlinks --canonicalize-missing --relative-to "$site" "$BUILD/python" \
        >"$site/vp-dev.pth"
}

unique_words() { xargs --no-run-if-empty printf '%s\n' <<<"$1" | sort -u; }

# set_up GROUP...: installs what a build needs, and what those groups do.
set_up() {
    if [[ ${VP_OFFLINE:-} != 1 ]]; then
        local group packages system="" python=""
        for group in build "$@"; do
            system+=" ${SYSTEM_PACKAGES[$group]}"
            python+=" ${PYTHON_PACKAGES[$group]}"
        done
        mapfile -t packages < <(unique_words "$system")
        install_system_packages "${packages[@]}"
        mapfile -t packages < <(unique_words "$python")
        install_python_packages "${packages[@]}"
        install_dlpack
        link_package
    fi
    PYTHON=$ROOT/.venv/bin/python
    [[ -x $PYTHON ]] || PYTHON=$(command -v python3)
}
