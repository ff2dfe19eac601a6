# shellcheck shell=bash
# shellcheck source=scripts/lib/toolchain.sh
source scripts/lib/toolchain.sh

# Type-checks and lints the library, the program and the Python module for Windows, so that no Unix call strays out
# of src/os/. Nothing is linked or run.
suite_windows() {
    need_windows_toolchain || { cannot_run "Rust for Windows cannot be fetched"; return; }
    PYO3_NO_PYTHON=1 windows_clippy --workspace --lib --bins -- -D warnings
}
