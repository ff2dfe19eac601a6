#!/usr/bin/env bash
# Builds the Python package as a wheel in dist/, for Python 3.8 or later on any Linux with glibc 2.17.
#
#   build-wheel.sh x86_64
#   build-wheel.sh aarch64      for a Jetson
#
# The toolchain comes from conda-forge, through micromamba, mamba or conda.
set -euo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"
# shellcheck source=scripts/lib/toolchain.sh
source "$repo/scripts/lib/toolchain.sh"
# shellcheck source=scripts/lib/wheel.sh
source "$repo/scripts/lib/wheel.sh"

case $* in
    x86_64 | aarch64) cd "$repo" && build_wheel "$1" ;;
    -h | --help) sed -n '2,/^set/s/^# \?//p' "$0" ;;
    *) say "name one processor: x86_64 or aarch64"; exit 2 ;;
esac
