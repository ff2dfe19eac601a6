#!/usr/bin/env bash
# Builds and checks dist/warpline-x86_64.exe, for 64-bit Windows 10 or later.
#
#   build-windows.sh
#
# Rust comes from conda-forge, through micromamba, mamba or conda, and the linker is Debian's MinGW-w64.
set -euo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"
# shellcheck source=scripts/lib/toolchain.sh
source "$repo/scripts/lib/toolchain.sh"
# shellcheck source=scripts/lib/pe.sh
source "$repo/scripts/lib/pe.sh"

case $* in
    '') ;;
    -h | --help) sed -n '2,/^set/s/^# \?//p' "$0"; exit ;;
    *) say "it takes no options"; exit 2 ;;
esac
cd "$repo"
need_mingw_toolchain || die "there is no toolchain for Windows"
with_mingw_toolchain "$mingw_toolchain/bin/cargo" build --locked --release --target "$mingw_target"
program=$(mingw_target_dir)/$mingw_target/release/warpline.exe
check_imports "$program" || die "the program would not start on every Windows, so dist/ stays as it was"
install -D "$program" dist/warpline-x86_64.exe
install -m 644 LICENSE NOTICES.txt dist/
say "dist/warpline-x86_64.exe: $(stat -c %s "$program") bytes"
