#!/usr/bin/env bash
# Builds the Python package as a wheel in dist/, for Python 3.8 or later on any Linux with glibc 2.17, or on Windows.
#
#   build-wheel.sh x86_64
#   build-wheel.sh aarch64      for a Jetson
#   build-wheel.sh windows      for 64-bit Windows 10 or later
#
# The toolchain comes from conda-forge, through micromamba, mamba or conda.
set -euo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"
# shellcheck source=scripts/lib/toolchain.sh
source "$repo/scripts/lib/toolchain.sh"
# shellcheck source=scripts/lib/pe.sh
source "$repo/scripts/lib/pe.sh"
# shellcheck source=scripts/lib/wheel.sh
source "$repo/scripts/lib/wheel.sh"

case $* in
    x86_64 | aarch64) cd "$repo" && build_wheel "$1" ;;
    windows) cd "$repo" && build_windows_wheel ;;
    -h | --help) sed -n '2,/^set/s/^# \?//p' "$0" ;;
    *) say "name one platform: x86_64, aarch64 or windows"; exit 2 ;;
esac
