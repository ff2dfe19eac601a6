#!/usr/bin/env bash
# Makes the clips with which `warpline accept` tests a video decoder. It needs ffmpeg with x264 and x265.
#
#   make-accept-samples.sh [BINARY]      (default: target/debug/warpline)
set -euo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"

samples=$repo/src/diagnose/accept/samples
for codec in 264 265; do
    # The SEI message in which each encoder lists its settings would double the size.
    "${1:-$repo/target/debug/warpline}" run -i demo,size=640x640 --backend cpu --frames 10 \
        --view "size=648x364,color=$(<"$samples/pattern.txt")" -o -,format=y4m |
        ffmpeg -v error -y -i - -c:v "libx$codec" -crf 24 -bf 2 -x265-params info=0:log-level=error \
            -bsf:v "filter_units=remove_types=$((codec == 264 ? 6 : 39))" -colorspace smpte170m -color_range tv \
            -fflags +bitexact "$samples/h$codec.mp4"
done
