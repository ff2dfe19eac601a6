#!/usr/bin/env bash
# Builds every file of a release in dist/warpline-VERSION/, with their checksums, and prints that folder.
#
#   release.sh [--allow-dirty]
#
# The files are the programs for aarch64 Linux, x86-64 Linux and Windows, a Python wheel for each of those, two Debian
# packages and the crate. It publishes nothing. `scripts/test.sh release` installs and tries each file.
set -euo pipefail
# Without this, a failed copy inside `$(stage ...)` would leave an archive that lacks the file.
shopt -s inherit_errexit
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"

case $* in
    '' | --allow-dirty) ;;
    -h | --help) sed -n '2,/^set/s/^# \?//p' "$0"; exit ;;
    *) say "unknown option $*: the only one is --allow-dirty"; exit 2 ;;
esac
cd "$repo"
[[ $* == --allow-dirty || -z $(git status --porcelain 2>/dev/null) ]] ||
    die "the checkout has changes, so no commit would describe the release: commit them, or pass --allow-dirty"
version=$(crate_version Cargo.toml)
[[ $(crate_version python/Cargo.toml) == "$version" ]] || die "python/Cargo.toml lacks the version $version: set it there too"
have zip || need_packages zip || die "zip is missing: install it"

SOURCE_DATE_EPOCH=$(source_date)
export SOURCE_DATE_EPOCH
folder=$repo/dist/warpline-$version
mkdir -p dist
# The files are gathered elsewhere, so that a failed build leaves no half of a release.
work=$(mktemp -d -p "$repo/dist")
trap 'rm -rf "$work"' EXIT
files=$work/files
mkdir "$files"

# `stage PLATFORM BINARY NAME` makes the folder of an archive, which also has the licence texts, and prints its name.
stage() {
    local name=warpline-$version-$1
    install -D "$2" "$work/$name/$3"
    install -m 644 LICENSE NOTICES.txt "$work/$name/"
    touch -d "@$SOURCE_DATE_EPOCH" "$work/$name"{,/*}
    echo "$name"
}

for pair in aarch64:arm64 x86_64:amd64; do
    cpu=${pair%:*}
    # The pinned toolchain makes a release independent of the engine and the Rust that the machine happens to have.
    "scripts/build-$cpu.sh" --no-container >&2
    name=$(stage "$cpu-linux" "dist/warpline-$cpu" warpline)
    tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -c "$name" | gzip -9n >"$files/$name.tar.gz"
    # A package for another processor gets its man pages by running the binary under qemu.
    have "qemu-$cpu-static" || need_packages qemu-user-static || die "qemu-$cpu-static is missing: install qemu-user-static"
    wheel=$(scripts/build-wheel.sh "$cpu")
    package=$(scripts/build-deb.sh "${pair#*:}" --binary "dist/warpline-$cpu")
    cp "$wheel" "$package" "$files/"
done

scripts/build-windows.sh >&2
name=$(stage x86_64-windows dist/warpline-x86_64.exe warpline.exe)
(cd "$work" && TZ=UTC zip -qX9 "$files/$name.zip" "$name"/*)
wheel=$(scripts/build-wheel.sh windows)
cp "$wheel" "$files/"

cargo package --quiet --locked --no-verify --allow-dirty --target-dir "$work/crate"
cp "$work/crate/package/warpline-$version.crate" "$files/"

(cd "$files" && sha256sum -- * >"$work/SHA256SUMS" && mv "$work/SHA256SUMS" .)
chmod 755 "$files"
rm -rf "$folder"
mv "$files" "$folder"
echo "$folder"
