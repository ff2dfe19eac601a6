#!/usr/bin/env bash
# Tests the package's units under real systemd. This script copies the package and the simulated
# Xavier into the guest, and runs guest/service.sh there.
#
#   service.sh [STEP...]      (default: all; the first must be first_install)
set -euo pipefail
cd "$(dirname "$0")/../../.."
guest() { tests/vm/vm.sh ssh "$@"; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

tests/vm/xavier.sh
scripts/build-deb.sh "$(<"$VM_DIR/arch")" --binary "$WARPLINE_BIN" --out "$scratch/service.deb" >/dev/null
guest 'cat >/opt/test/service.deb' <"$scratch/service.deb"
guest "cat >/opt/test/service.sh && bash /opt/test/service.sh $*" <tests/vm/guest/service.sh
