# shellcheck shell=bash disable=SC2154
# The suites `windows` and `wine`.
# shellcheck source=scripts/lib/toolchain.sh
source scripts/lib/toolchain.sh
# shellcheck source=scripts/lib/wine.sh
source scripts/lib/wine.sh

# Type-checks and lints the library, the program and the Python module for Windows, so that no Unix call strays out
# of src/os/. The target is that of Microsoft's compiler, which a user's own build has. Nothing is linked or run.
suite_windows() {
    need_windows_toolchain || { cannot_run "Rust for Windows cannot be fetched"; return; }
    PYO3_NO_PYTHON=1 windows_clippy --workspace --lib --bins -- -D warnings
}

# Runs warpline.exe and the Windows wheel under Wine. It builds them, unless WARPLINE_EXE and WARPLINE_WHEEL name them.
suite_wine() {
    local driver=${CARGO_TARGET_DIR:-target}/xavier-windows exe=${WARPLINE_EXE:-} wheel=${WARPLINE_WHEEL:-} pytest
    need_packages wine wine64 gcc-mingw-w64-x86-64-win32 ffmpeg iproute2 ||
        { cannot_run "Debian's Wine and MinGW cannot be installed"; return; }
    # The service takes its default ports and announces itself by multicast, so it gets a network of its own.
    unshare -rn true || { cannot_run "there are no network namespaces"; return; }
    export WARPLINE_TEST_MEDIAMTX WARPLINE_TEST_FFMPEG WARPLINE_TEST_PYTHON WARPLINE_TEST_OLD_PYTHON
    {
        pytest=$(need_wheel pytest 8.3.5) && WARPLINE_TEST_MEDIAMTX=$(need_mediamtx) &&
            WARPLINE_TEST_FFMPEG=$(need_windows_ffmpeg) && WARPLINE_TEST_PYTHON=$(need_windows_python 3.11 2.2.6) &&
            WARPLINE_TEST_OLD_PYTHON=$(need_windows_python 3.8 1.24.4)
    } || { cannot_run "pytest, MediaMTX, or ffmpeg and Python for Windows cannot be fetched"; return; }
    [[ $exe ]] || { scripts/build-windows.sh; exe=dist/warpline-x86_64.exe; }
    [[ $wheel ]] || wheel=$(scripts/build-wheel.sh windows)
    scripts/build-simulator.sh --windows "$driver"

    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    install_for_windows 3.11 "$scratch/site" --no-deps "$wheel"
    WARPLINE_TEST_EXE=$(realpath "$exe") WARPLINE_TEST_DRIVER=$(realpath "$driver") WARPLINE_TEST_SITE=$scratch/site \
        PYTHONPATH=$pytest PATH=$PATH:/usr/sbin unshare -rn tests/wine/run.sh "$scratch"
}
