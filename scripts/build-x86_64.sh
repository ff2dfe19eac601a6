#!/usr/bin/env bash
# Builds and checks dist/warpline-x86_64, for PCs with glibc 2.27 or later.
#
#   build-x86_64.sh [--container | --no-container]
#
# It uses cross where Docker or Podman can run the image that cross.toml names, and otherwise a toolchain from
# conda-forge. The options insist on one way. CROSS_CONFIG names another file than cross.toml.
set -euo pipefail
# shellcheck source=scripts/lib/portable.sh
source "$(dirname "$0")/lib/portable.sh"
build_portable x86_64 "$@"
