#!/usr/bin/env bash
# Builds warpline, installs the CPU programs that it is compared with, and runs every benchmark that
# this machine can.
#
#   bench.sh [PHOTO]      a fisheye photograph (default: the demo camera's); results go to dist/bench
set -euo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"

need_packages ffmpeg python3-opencv ustreamer || say "a peer that is missing will be skipped"
cargo build --locked --release --manifest-path "$repo/Cargo.toml"
python=python3
python3 -c 'import cv2' 2>/dev/null || python=/usr/bin/python3
warpline=${CARGO_TARGET_DIR:-$repo/target}/release/warpline failed=
run() { "$python" -B "$repo/benches/$1" "${@:2}" || failed+=" $1"; }

run all.py "$warpline" "$@" --out "$repo/dist/bench"
"$warpline" bench --sweep | tee "$repo/dist/bench/sweep.txt" || failed+=" sweep"
run serving.py --warpline "$warpline"
run h264.py --warpline "$warpline"
run peers/formulas.py "$warpline"
if "$python" -c 'import cupy' 2>/dev/null; then run peers/arrays.py "$warpline"; else say "arrays are skipped: their peer is CuPy"; fi
[[ -z $failed ]] || die "these failed, or missed a target:$failed"
