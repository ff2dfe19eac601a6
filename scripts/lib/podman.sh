# shellcheck shell=bash disable=SC2154
# Podman for the suites, with images that are made here, so that no test needs a registry. Needs tools.sh.

# Installs podman, and gives it settings that also work inside a virtual machine or a CI runner.
need_podman() {
    { have podman && have runc; } || need_packages podman runc || return 1
    mkdir -p "$tools"
    export CONTAINERS_CONF=$tools/containers.conf
    # crun refuses hybrid cgroups, and podman's own limits may be above the host's.
    printf '%s\n' '[engine]' 'runtime = "runc"' '[containers]' \
        'default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]' >"$CONTAINERS_CONF"
    podman info >/dev/null
}

# `need_debian_image NAME ARCH [PACKAGE...]` makes localhost/NAME from Debian 12's essential packages and the named
# ones, unless it exists. ARCH is amd64 or arm64, and one that is not this machine's needs qemu in binfmt_misc.
need_debian_image() { one_at_a_time images make_debian_image "$@"; }

make_debian_image() {
    local mirror archive status=0 packages=("${@:3}")
    ! podman image exists "localhost/$1" || return 0
    need_packages mmdebstrap debian-archive-keyring || return 1
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [[ -n $mirror ]] || { say "no Debian mirror is known: run apt-get update"; return 1; }
    say "making the image localhost/$1"
    archive=$(mktemp --suffix .tar) || return 1
    # The manuals and translations are left out, as in Debian's slim images.
    as_root mmdebstrap --quiet --variant=essential --architectures="$2" "${packages[@]/#/--include=}" \
        --dpkgopt=path-exclude=/usr/share/{doc,info,locale,man}/\* bookworm - "deb $mirror bookworm main" >"$archive" &&
        podman import --quiet --arch "$2" "$archive" "localhost/$1" >/dev/null || status=1
    rm -f "$archive"
    return "$status"
}
