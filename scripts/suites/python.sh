# shellcheck shell=bash disable=SC2154
# The suites `python` and `wheel`, which test the Python package as it is installed.
# shellcheck source=scripts/lib/toolchain.sh
source scripts/lib/toolchain.sh
# shellcheck source=scripts/lib/wheel.sh
source scripts/lib/wheel.sh

# Runs pytest outside the checkout, so that it can import only the installed package.
pytest_with() { (cd "$scratch" && PYTHONDONTWRITEBYTECODE=1 "$@" -q -p no:cacheprovider); }

# Installs the package with pip and tests it, with this machine's Python and with the oldest one.
suite_python() {
    local oldest tests=$repo/python/tests
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    need_oracles
    python3 -m venv "$scratch/venv" 2>/dev/null || { need_packages python3-venv && python3 -m venv "$scratch/venv"; } ||
        { cannot_run "Python cannot make a virtual environment"; return; }
    local pip=("$scratch/venv/bin/pip" --quiet --disable-pip-version-check)
    "${pip[@]}" install numpy pytest mpmath opencv-python-headless || { cannot_run "NumPy and pytest cannot be fetched"; return; }
    # The development profile builds in a fraction of the time, and keeps the checks for overflow.
    "${pip[@]}" wheel --no-deps --config-settings build-args='--profile dev' --wheel-dir "$scratch" ./python
    "${pip[@]}" install "$scratch"/warpline-*-cp38-abi3-*.whl
    pytest_with "$scratch/venv/bin/python" -m pytest "$tests"
    cargo test --locked --package warpline-python --lib

    oldest=$(need_python 3.8 "$(uname -m)") || { cannot_run "Python 3.8 cannot be fetched"; return; }
    python3 -m zipfile --extract "$scratch"/warpline-*.whl "$scratch/site"
    PYTHONPATH=$scratch/site WARPLINE_TEST_PTXAS='' pytest_with "$oldest" -m pytest "$tests"
}

# Tests a Jetson's wheel on an emulated ARMv8.0 with glibc 2.17.
test_aarch64_wheel() {
    local python
    need_qemu || { cannot_run "qemu-aarch64-static is missing"; return; }
    python=$(need_python 3.9 aarch64) || { cannot_run "Python for aarch64 cannot be fetched"; return; }
    install_for_python 3.9 aarch64 "$scratch/site" --no-deps "$1"
    PYTHONPATH=$scratch/site pytest_with qemu-aarch64-static -cpu cortex-a57 -L "$(sysroot aarch64)" \
        "$python" -m pytest "$repo"/python/tests/test_{operations,docs}.py
}

suite_wheel() {
    local wheel
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    need_toolchain || { cannot_run "the aarch64 toolchain cannot be fetched"; return; }
    wheel=$(scripts/build-wheel.sh aarch64)
    test_aarch64_wheel "$wheel"
}
