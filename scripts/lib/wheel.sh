# shellcheck shell=bash disable=SC2154
# Builds the Python package's wheels, and fetches the interpreters that test them. Needs toolchain.sh and pe.sh.

maturin_version=1.17.3

# `build_wheel ARCH` builds a wheel for any Linux with glibc 2.17, and prints its path in dist/. It shares the portable
# binary's build folder and flags, so the main crate is compiled once for both.
build_wheel() {
    local maturin
    need_toolchain || die "there is no toolchain for $1"
    maturin=$(need_wheel maturin "$maturin_version") || die "maturin cannot be fetched"
    rm -f "$repo"/dist/warpline-*_"$1".whl
    with_portable_toolchain "$maturin/bin/maturin" build --release --locked --manifest-path "$repo/python/Cargo.toml" \
        --target "$1-unknown-linux-gnu" --compatibility manylinux2014 --out "$repo/dist" >&2 || return
    echo "$repo"/dist/warpline-*_"$1".whl
}

# Builds the wheel for 64-bit Windows, and prints its path. It shares the build folder of warpline.exe.
build_windows_wheel() {
    local maturin wheel
    need_mingw_toolchain || die "there is no toolchain for Windows"
    maturin=$(need_wheel maturin "$maturin_version") || die "maturin cannot be fetched"
    rm -f "$repo"/dist/warpline-*-win_amd64.whl
    with_mingw_toolchain "$maturin/bin/maturin" build --release --locked --manifest-path "$repo/python/Cargo.toml" \
        --target "$mingw_target" --out "$repo/dist" >&2 || return
    wheel=$(echo "$repo"/dist/warpline-*-win_amd64.whl)
    check_imports "$(mingw_target_dir)/$mingw_target/release/warpline_native.dll" python3.dll ||
        { rm "$wheel"; die "the wheel would not load on every Windows"; }
    echo "$wheel"
}

# `need_python VERSION ARCH` prints the path of that Python, with JetPack 5's newest NumPy and with pytest.
need_python() {
    local conda folder=$tools/python-$1-$2
    if [[ ! -e $folder/complete ]]; then
        conda=$(find_conda) || return 1
        say "fetching Python $1 for $2"
        rm -rf "$folder"
        one_at_a_time conda "$conda" create -q -y -p "$folder" --platform "linux-${2#x86_}" --override-channels \
            -c conda-forge "python=$1" >/dev/null || return 1
        install_for_python "$1" "$2" "$folder/lib/python$1/site-packages" numpy==1.24.4 pytest==8.3.5 exceptiongroup \
            tomli mpmath || return 1
        touch "$folder/complete"
    fi
    echo "$folder/bin/python$1"
}

# `install_for_python VERSION ARCH FOLDER PACKAGE...` installs wheels for another Python, with this machine's pip.
install_for_python() {
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install -q --disable-pip-version-check --no-compile --target "$3" \
        --no-warn-conflicts --python-version "$1" --platform "manylinux2014_$2" --only-binary :all: "${@:4}" >&2
}
