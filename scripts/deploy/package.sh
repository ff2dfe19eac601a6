# shellcheck shell=bash disable=SC2154,SC2034
# Checks or builds the Debian package that flash-and-run.sh installs.

# `unpack_part control|data DIR` unpacks one half of the --package file. Without dpkg, as on macOS, it
# reads the ar archive itself, in which each member follows a header of 60 bytes.
unpack_part() {
    local at=8 header size
    mkdir -p "$2"
    if have dpkg-deb; then
        if [[ $1 == control ]]; then dpkg-deb -e "$package" "$2"; else dpkg-deb -x "$package" "$2"; fi
        return
    fi
    while header=$(head -c $((at + 60)) "$package" | tail -c +$((at + 1))) && size=${header:48:10} && [[ $size =~ ^[1-9][0-9]*\ *$ ]]; do
        at=$((at + 60 + size))
        if [[ $header == "$1".tar* ]]; then
            head -c "$at" "$package" | tail -c +$((at - size + 1)) >"$work/member"
            (($(wc -c <"$work/member") == size)) && tar -xf "$work/member" -C "$2"
            return
        fi
        at=$((at + size % 2))
    done
    return 1
}

control_field() { sed -n "s/^$1: *//p" "$work/control/control"; }

# Refuses a --package that no board would install, and unpacks it into $work/package. It sets
# $package_arch, $package_version, $package_glibc and $packaged_settings, as far as they are known
# before a package is built.
inspect_package() {
    checkout_version=$(crate_version "$repo/Cargo.toml")
    package_arch='' package_glibc='' package_version=$checkout_version packaged_settings=$repo/packaging/warpline.toml
    if [[ -z $package ]]; then
        have dpkg-deb || die "this machine cannot build a package; give one with --package"
        return
    fi
    [[ $(head -c 21 "$package" | LC_ALL=C tr -d '\0') == $'!<arch>\ndebian-binary' ]] || die "$package is not a Debian package"
    unpack_part control "$work/control" || die "$package is damaged; copy or build it again"
    [[ $(control_field Package) == warpline ]] ||
        die "$package is not a package of warpline, but of $(control_field Package); scripts/build-deb.sh builds warpline's"
    package_arch=$(control_field Architecture) package_version=$(control_field Version)
    [[ $package_arch == arm64 || $package_arch == amd64 ]] || die "$package is for $package_arch, and warpline runs on arm64 and amd64"
    package_glibc=$(control_field Depends | sed -n 's/.*libc6 (>= \(2\.[0-9]*\).*/\1/p')
    unpack_part data "$work/package" || die "$package is damaged; copy or build it again"
    packaged_settings=$work/package/usr/share/warpline/warpline.toml
}

# `needs_newer_glibc VERSION` succeeds if the package needs more than a glibc 2.N.
needs_newer_glibc() { [[ -n $package_glibc && -n $1 ]] && ((${package_glibc#2.} > ${1#2.})); }

# `package_path ARCH` prints the path of the --package file. Without that option it builds a
# package, once for each architecture.
package_path() {
    local file=${package:-$work/warpline_$1.deb}
    if [[ -z $package && ! -e $file ]]; then
        say "building the $1 package"
        "$repo/scripts/build-deb.sh" "$1" --out "$file" >&2 || die "the package cannot be built; give one with --package"
    fi
    echo "$file"
}
