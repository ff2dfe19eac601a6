#!/usr/bin/env bash
# Builds the simulated Xavier's driver for the running guest, and copies it to /opt/test/xavier
# there.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib/portable.sh
source scripts/lib/portable.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [[ $(<"$VM_DIR/arch") == arm64 ]]; then
    need_toolchain
    simulator=$(portable_target_dir)/xavier
    CXX=$toolchain/bin/aarch64-conda-linux-gnu-g++ scripts/build-simulator.sh "$simulator"
else
    # The emulated processor has no FMA, which the usual simulator build uses if the host has it.
    printf '#!/bin/sh\nexec g++ "$@" -mno-fma -mno-avx\n' >"$scratch/g++" && chmod +x "$scratch/g++"
    have g++ || need_packages g++
    simulator=$VM_DIR/xavier
    CXX=$scratch/g++ scripts/build-simulator.sh "$simulator"
fi
tests/vm/vm.sh ssh 'mkdir -p /opt/test/xavier && cat >/opt/test/xavier/libcuda.so.1' <"$simulator/11.4/libcuda.so.1"
