#!/usr/bin/env bash
# Packs the GPU tests, the soak test and the benchmarks into a folder that runs on a GPU machine
# without Rust. On that machine, run FOLDER/run.sh. If TEST_SAMPLES is set, two real photographs are
# included. So is the footage vtest.avi, if Debian's opencv-doc is installed or TEST_FOOTAGE names it.
#
#   pack-gpu-tests.sh [FOLDER]      (default: dist/gpu-tests)
set -euo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"

out=$(realpath -m "${1:-$repo/dist/gpu-tests}")
cd "$repo"
rm -rf "$out/package"
mkdir -p "$out/samples" "$out/package"
cargo build --locked --release
tests=$(cargo test --locked --lib --no-run --message-format json | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
install -s "${CARGO_TARGET_DIR:-target}/release/warpline" "$out/warpline"
install -s "$tests" "$out/tests"
install scripts/lib/run-on-gpu.sh "$out/run.sh"
python3 -m pip wheel --quiet --no-deps --wheel-dir "$out/package" ./python
# The package's tests read the docs' examples, some seed files and the script that `accept` runs.
cp -r --parents README.md python/{README.md,tests} docs/{guide,reference}/python.md tests/seeds \
    src/diagnose/accept/check_package.py "$out/package/"
cp -r benches tests/soak "$out/"
if [[ -d ${TEST_SAMPLES:-} ]]; then
    install -m 644 "$TEST_SAMPLES"/photos/{hall_cam1.jpg,surround_front.png} "$out/samples/"
fi
footage=${TEST_FOOTAGE:-/usr/share/doc/opencv-doc/examples/data/vtest.avi}
if [[ -n ${TEST_FOOTAGE:-} || -f $footage ]]; then
    install -m 644 "$footage" "$out/samples/vtest.avi"
else
    say "the H.264 benchmark will have no footage: install opencv-doc, or set TEST_FOOTAGE to a copy of its vtest.avi"
fi
say "copy $out to the GPU machine, and run run.sh in it"
