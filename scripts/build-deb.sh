#!/usr/bin/env bash
# Builds dist/warpline_VERSION_ARCH.deb, which Ubuntu 18.04 and later can install, and prints its path.
#
#   build-deb.sh arm64|amd64 [--binary FILE] [--version VERSION] [--out FILE]
#
# Without --binary, it builds the portable binary first. The same binary and commit give the same bytes.
# DEBFULLNAME and DEBEMAIL name the maintainer: set them for a package that you hand on.
set -euo pipefail
# shellcheck source=scripts/lib/portable.sh
source "$(dirname "$0")/lib/portable.sh"
umask 022
# shellcheck disable=SC2031
export LC_ALL=C

refuse() { say "$*"; exit 2; }

arch='' binary='' out='' version=$(crate_version "$repo/Cargo.toml" | sed 's/-/~/')
while (($#)); do
    case $1 in
        arm64) arch=$1 cpu=aarch64 ;;
        amd64) arch=$1 cpu=x86_64 ;;
        --binary | --version | --out) [[ -n ${2:-} ]] || refuse "$1 needs a value"; printf -v "${1#--}" %s "$2"; shift ;;
        -h | --help) sed -n '2,/^set/s/^# \?//p' "$0"; exit ;;
        *) refuse "unknown argument $1: see --help" ;;
    esac
    shift
done
[[ -n $arch ]] || refuse "name the architecture: arm64 for a Jetson, or amd64"
[[ $version =~ ^[0-9][A-Za-z0-9.+~-]*$ ]] || refuse "\`$version\` is no Debian version: write it as in 1.2.0 or 1.2.0+site1"
maintainer="${DEBFULLNAME:-The warpline project} <${DEBEMAIL:-warpline@localhost}>"
# As in Debian's tools, DEBEMAIL may hold both the name and the address.
[[ ${DEBEMAIL:-} != *\<* ]] || maintainer=$DEBEMAIL
[[ $maintainer =~ ^[^\<\>[:cntrl:]]+\ \<[^\<\>\ [:cntrl:]]+@[^\<\>\ [:cntrl:]]+\>$ ]] ||
    refuse "\`$maintainer\` is no maintainer: put a name in DEBFULLNAME and an address in DEBEMAIL"
[[ -z $binary || -f $binary ]] || refuse "there is no file $binary"
have dpkg-deb || die "dpkg-deb is missing: install dpkg"
have readelf || need_packages binutils || die "readelf is missing: install binutils"
out=${out:-$repo/dist/warpline_${version}_$arch.deb} given=$binary
if [[ -z $binary ]]; then
    "$repo/scripts/build-${cpu}.sh" >&2
    binary=$repo/dist/warpline-$cpu
fi
machine=$(readelf --file-header "$binary" 2>/dev/null | sed -n 's/ *Machine:.* //p' | tr A-Z- a-z_) || true
[[ ${machine:-$cpu} == "$cpu" ]] || refuse "$binary is for $machine, not for $arch"

SOURCE_DATE_EPOCH=$(source_date)
export SOURCE_DATE_EPOCH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/root manual=$scratch/manual
put() { install -D -m "$1" "$2" "$root/$3"; }

# The binary writes its own man pages and completions, under an emulator if it is for another processor.
write_manual() {
    local program=$root/usr/bin/warpline libraries
    libraries=$(sysroot "$cpu")
    QEMU_LD_PREFIX=$libraries timeout 60 "$program" manual "$manual" &>/dev/null && [[ -e $manual/warpline.1 ]] && return
    [[ -d $libraries ]] && timeout 60 "qemu-$cpu-static" -L "$libraries" "$program" manual "$manual" &>/dev/null && return
    [[ -z $given ]] && (cd "$repo" && cargo run --quiet --locked -- manual "$manual")
}

put 755 "$binary" usr/bin/warpline
for file in "$repo"/systemd/*.service; do put 644 "$file" "usr/lib/systemd/system/${file##*/}"; done
for file in "$repo"/systemd/*.sh; do put 755 "$file" "usr/lib/warpline/$(basename "$file" .sh)"; done
for file in warpline.toml recovery.conf; do put 644 "$repo/packaging/$file" "usr/share/warpline/$file"; done
for file in postinst prerm postrm; do put 755 "$repo/packaging/$file.sh" "DEBIAN/$file"; done
# The docs keep their folders, so that the links to other pages and to pictures work.
for file in "$repo"/docs/*.md "$repo"/docs/*/*; do put 644 "$file" "usr/share/doc/warpline/${file#"$repo"/docs/}"; done
for file in "$repo"/examples/{*.rs,formulas/*/*}; do put 644 "$file" "usr/share/doc/warpline/${file#"$repo"/}"; done
# Links that leave the docs folder are pointed at the package's files, or become plain text.
sed -Ei -e 's#\(\.\./\.\./examples#(../examples#g' -e 's#\(\.\./\.\./(LICENSE|NOTICES\.txt)\)#(../copyright)#g' \
    -e 's#\[([^]]*)\]\(\.\./\.\./[^)]*\)#\1#g' "$root"/usr/share/doc/warpline/*/*.md
printf '\n%s\n' 'The text of this licence is in /usr/share/common-licenses/Apache-2.0.' | cat "$repo/NOTICES.txt" - >"$scratch/copyright"
put 644 "$scratch/copyright" usr/share/doc/warpline/copyright
printf '%s\n\n  * Built from the sources of this version.\n\n -- %s  %s\n' "warpline ($version) unstable; urgency=medium" \
    "$maintainer" "$(date -uRd "@$SOURCE_DATE_EPOCH")" | gzip -9n >"$scratch/changelog.gz"
put 644 "$scratch/changelog.gz" usr/share/doc/warpline/changelog.gz
put 644 "$repo/packaging/lintian-overrides" usr/share/lintian/overrides/warpline
mkdir -p "$root/etc/warpline"
if write_manual; then
    gzip -9n "$manual"/*.1
    for file in "$manual"/*.1.gz; do put 644 "$file" "usr/share/man/man1/${file##*/}"; done
    put 644 "$manual/warpline.bash" usr/share/bash-completion/completions/warpline
    put 644 "$manual/warpline.fish" usr/share/fish/vendor_completions.d/warpline.fish
    put 644 "$manual/_warpline" usr/share/zsh/vendor-completions/_warpline
elif [[ -n $given ]]; then
    say "$binary does not run here, so the package has no man pages or completions"
else
    die "the man pages cannot be written: install qemu-user-static or Rust"
fi

glibc=$(glibc_needed "$binary" 2>/dev/null) || glibc=$newest_glibc
size=$(find "$root/usr" -type f -printf '%s\n' | awk '{ sum += int(($1 + 1023) / 1024) } END { print sum }')
control=$(sed "s/@VERSION@/$version/; s/@ARCH@/$arch/; s/@SIZE@/$size/; s/@GLIBC@/$glibc/" "$repo/packaging/control")
echo "${control%%@MAINTAINER@*}$maintainer${control#*@MAINTAINER@}" >"$root/DEBIAN/control"
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

find "$root" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
# Ubuntu's dpkg-deb would choose zstd, which older versions of dpkg cannot unpack.
dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$scratch/package.deb" >/dev/null
install -D -m 644 "$scratch/package.deb" "$out"
echo "$out"
