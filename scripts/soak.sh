#!/usr/bin/env bash
# Runs the fault-injection and soak tests in tests/soak. `soak.sh --help` lists the parts, and
# docs/design/reliability.md describes them. Without --binary, it builds warpline and the simulated
# Xavier, or uses the installed warpline if Rust is missing.
set -euo pipefail
repo=$(realpath "$(dirname "$0")/..")
target=${CARGO_TARGET_DIR:-$repo/target}
built=()
if [[ ! " $* " =~ \ (--binary|--help\ |-h\ ) ]] && command -v cargo >/dev/null; then
    (cd "$repo" && cargo build --locked --release --bin warpline --example soak-library)
    built=(--binary "$target/release/warpline")
    ! command -v "${CXX:-g++}" >/dev/null || "$repo/scripts/build-simulator.sh" "$target/xavier"
fi
[[ ! -d $target/xavier/11.4 ]] || built+=(--simulator "$target/xavier")
PYTHONPATH=$repo/tests exec python3 -B -m soak "${built[@]}" "$@"
