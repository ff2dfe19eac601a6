# shellcheck shell=bash
# What the tests of flash-and-run.sh share. Sourcing it enters an empty folder, in which nothing can
# reach a host or start a build.
scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../scripts" && pwd)
work=$(mktemp -d)
cd "$work" || exit
trap 'rm -rf "$work"' EXIT
touch log

die() { echo "${0##*/}: $*" >&2; cat log >&2; exit 1; }
says() { grep -qF -- "$1" log || die "nothing says \`$1\`"; }
never_says() { ! grep -qF -- "$1" log || die "something says \`$1\`"; }

# These stubs record their arguments in ./called, and fail.
mkdir bin
for name in ssh cargo; do
    printf '#!/bin/sh\necho "%s $*" >>"%s/called"\nexit 255\n' $name "$PWD" >bin/$name
    chmod +x bin/$name
done
called_nothing() { [[ ! -e called ]] || die "a refusal or a dry run called $(<called)"; }

# `gives STATUS TEXT ARGUMENTS...` runs the script, and expects that exit status and TEXT in its
# output.
gives() {
    local code=0
    PATH=$PWD/bin:${only_path:-$PATH} "$scripts/flash-and-run.sh" "${@:3}" >log 2>&1 </dev/null || code=$?
    ((code == $1)) || die "${*:3} gave status $code, not $1"
    says "$2"
}

# `make_package FILE NAME ARCH [PROGRAM]` builds a package that holds at most a program.
make_package() {
    rm -rf deb && mkdir -p deb/usr/bin && mkdir -m 755 deb/DEBIAN
    printf '%s\n' "Package: $2" 'Version: 1' "Architecture: $3" 'Maintainer: tests' 'Description: stand-in' >deb/DEBIAN/control
    [[ -z ${4:-} ]] || cp "$4" deb/usr/bin/warpline
    dpkg-deb -Zgzip -z1 -b deb "$1" >/dev/null
}

# `stage OPTIONS...` applies the options to the settings in ./etc, as the device does.
stage() {
    bash -euc 'source "$0/lib/tools.sh"; for part in options settings files; do source "$0/deploy/$part.sh"; done
        work=$(mktemp -d stage.XXXXXX); parse_options "$@" a@b; gather_files; stage_settings etc' "$scripts" "$@" 2>log
}
