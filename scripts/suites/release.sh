# shellcheck shell=bash disable=SC2154
# The suite `release`, which makes a release, installs each of its files outside the checkout, and tries it.
#
# RELEASE_FOLDER names a release to try instead of a fresh one.
# shellcheck source=scripts/lib/podman.sh
source scripts/lib/podman.sh

# `launcher NAME COMMAND...` prints the path of a script that runs the command with its own arguments added.
launcher() {
    printf '#!/bin/bash\nexec %s "$@"\n' "$(printf '%q ' "${@:2}")" | install /dev/stdin "$scratch/$1"
    echo "$scratch/$1"
}

# `try_archive CPU [EMULATOR...]` unpacks that processor's archive, and runs its program.
try_archive() {
    local folder=$scratch/warpline-$version-$1-linux
    tar -xf "$release/${folder##*/}.tar.gz" -C "$scratch"
    cmp NOTICES.txt "$folder/NOTICES.txt"
    [[ $("${@:2}" "$folder/warpline" --version) == "warpline $version" ]] || die "the program for $1 has another version"
    does_the_main_job "$(launcher "archive-$1" "${@:2}" "$folder/warpline")"
}

# `try_package ARCH` installs that package in a bare Debian, and runs the program from there.
try_package() {
    local name=warpline-release-$1
    need_debian_image "warpline-bare-$1" "$1" passwd
    podman run --replace --name "$name" --network none --arch "$1" --pull never -v "$release:/release:ro" \
        "localhost/warpline-bare-$1" sh -c "dpkg -i /release/warpline_*_$1.deb"
    [[ $(dpkg-deb --contents "$release"/warpline_*_"$1".deb) == */warpline.1.gz* ]] || die "the package for $1 has no man page"
    podman commit --quiet "$name" "localhost/$name" >/dev/null
    podman rm "$name" >/dev/null
    # shellcheck disable=SC2016
    does_the_main_job "$(launcher "package-$1" env CONTAINERS_CONF="$CONTAINERS_CONF" sh -c \
        'exec podman run --rm --network host --pull never -v "$PWD:/here" -w /here "$@"' sh --arch "$1" "localhost/$name" warpline)"
    podman rmi "localhost/$name" >/dev/null
}

try_x86_64_wheel() {
    python3 -m venv "$scratch/venv"
    "$scratch/venv/bin/pip" --quiet --disable-pip-version-check install pytest mpmath "$release"/warpline-*manylinux*x86_64.whl
    pytest_with "$scratch/venv/bin/python" -m pytest "$repo"/python/tests/test_{operations,docs}.py
}

suite_release() {
    local release version files
    [[ $(uname -m) == x86_64 ]] || { cannot_run "a release is tried on x86-64"; return; }
    { need_toolchain && need_binfmt aarch64 && need_podman && need_packages ffmpeg curl unzip python3-venv; } ||
        { cannot_run "the toolchain, qemu, podman or ffmpeg cannot be installed"; return; }
    release=${RELEASE_FOLDER:-$(scripts/release.sh --allow-dirty)}
    release=$(realpath "$release") version=$(crate_version Cargo.toml) scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT

    (cd "$release" && sha256sum --check SHA256SUMS)
    files=("$release"/warpline*)
    ((${#files[@]} == 9 && $(wc -l <"$release/SHA256SUMS") == 9)) || die "the release has not nine files with checksums"

    try_archive x86_64
    try_archive aarch64 qemu-aarch64-static -cpu cortex-a57 -L "$(sysroot aarch64)"
    try_package amd64
    try_package arm64
    try_x86_64_wheel
    test_aarch64_wheel "$release"/warpline-*aarch64.whl
    install_from_crate "$release/warpline-$version.crate"
    does_the_main_job "$scratch/from-crate/bin/warpline"
    unzip -q "$release/warpline-$version-x86_64-windows.zip" -d "$scratch"
    (WARPLINE_EXE=$scratch/warpline-$version-x86_64-windows/warpline.exe WARPLINE_WHEEL=$(echo "$release"/*win_amd64.whl) suite_wine)
}
