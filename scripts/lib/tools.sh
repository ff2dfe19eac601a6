# shellcheck shell=bash
# Helpers that the scripts share. They locate the repository, print messages and install missing
# tools.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Downloaded tools live outside target/, so that they survive `cargo clean` and checkouts share
# them.
tools=${WARPLINE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/warpline-tools}
export repo tools

say() { echo "${0##*/}: $*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

crate_version() { sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q;}' "$1"; }

# Prints the time that packed files get, so that the same commit gives the same bytes.
source_date() {
    echo "${SOURCE_DATE_EPOCH:-$(git -C "$repo" log -1 --format=%ct 2>/dev/null || stat -c %Y "$repo/Cargo.toml")}"
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# `one_at_a_time NAME COMMAND...` runs the command while holding the lock NAME. Suites that run in
# parallel may try to install the same tool.
one_at_a_time() {
    local lock status=0
    mkdir -p "$tools"
    exec {lock}>"$tools/$1.lock"
    flock "$lock"
    "${@:2}" || status=$?
    flock -u "$lock"
    exec {lock}>&-
    return "$status"
}

need_packages() { have apt-get && one_at_a_time packages install_packages "$@"; }
need_wheel() { one_at_a_time wheels fetch_wheel "$@"; }

# Installs those of the named Debian packages that are missing, and fails if it cannot.
install_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    as_root apt-get update -qq >&2 &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# `fetch_wheel NAME VERSION` installs a Python package in a folder of its own under $tools, and
# prints that folder.
fetch_wheel() {
    local name=$1 version=$2 folder=$tools/$1-$2
    if [[ ! -d $folder ]]; then
        say "fetching $name $version"
        python3 -m pip --version >/dev/null 2>&1 || need_packages python3-pip || return 1
        mkdir -p "$tools"
        rm -rf "$folder.part"
        PIP_ROOT_USER_ACTION=ignore python3 -m pip install -q --disable-pip-version-check --target "$folder.part" "$name==$version" >&2 || return 1
        mv "$folder.part" "$folder"
    fi
    echo "$folder"
}

# Prints the path of NVIDIA's assembler, ptxas, in the version that built the committed cubins.
need_ptxas() {
    local folder
    folder=$(need_wheel nvidia-cuda-nvcc-cu11 11.8.89) || return 1
    chmod +x "$folder/nvidia/cuda_nvcc/bin/ptxas"
    echo "$folder/nvidia/cuda_nvcc/bin/ptxas"
}
