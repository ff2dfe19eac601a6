# shellcheck shell=bash disable=SC2154
# Checks that the package suits the device, sets the device's clock, and wraps dpkg.

installed_version() {
    dpkg-query -W -f '${db:Status-Status} ${Version}\n' warpline 2>/dev/null | sed -n 's/^installed //p' || true
}

# `check_target PACKAGE` fails unless the device has the right architecture, glibc and free disk
# space.
# shellcheck disable=SC2016
check_target() {
    local fields name arch needed glibc size folder free
    fields=$(dpkg-deb -W --showformat '${Package}|${Architecture}|${Installed-Size}|${Depends}' "$1") ||
        die "this device's dpkg cannot read the package"
    IFS='|' read -r name arch size needed <<<"$fields"
    [[ $name == warpline ]] || die "the package is $name, not warpline"
    [[ $arch == "$(dpkg --print-architecture)" ]] || die "the package is for $arch, and this device is $(dpkg --print-architecture)"
    needed=$(sed -n 's/.*libc6 (>= \([0-9.]*\).*/\1/p' <<<"$needed")
    glibc=$(getconf GNU_LIBC_VERSION)
    dpkg --compare-versions "${glibc#* }" ge "${needed:-0}" ||
        die "the package needs glibc $needed, and this device has $glibc; build it with scripts/build-deb.sh"
    # The install needs room for the new files, the backup of the old ones, and dpkg's temporary
    # copies.
    size=$((4 * ${size:-0} + 20480))
    for folder in "$here/mediamtx" "$mediamtx" "$site_files" "$etc"; do
        [[ ! -e $folder ]] || size=$((size + 3 * $(du -sk "$folder" | cut -f 1)))
    done
    for folder in /usr /var/lib; do
        free=$(df -Pk $folder | awk 'END { print $4 }')
        ((free > size)) || die "$folder has $((free / 1024)) MiB free, and the install needs $((size / 1024)); free some"
    done
}

# `set_clock SECONDS` sets the device's clock to the laptop's time if they are over five minutes
# apart. A Jetson with no battery and no network boots with a date in the past.
set_clock() {
    local off=$(($1 - $(date +%s)))
    ((${off#-} > 300)) || return 0
    if [[ $(timedatectl status 2>/dev/null) == *'synchronized: yes'* ]]; then
        say "the clocks differ by ${off#-} s; the device's follows a time server, so it stays"
    else
        say "the clock said $(date -u '+%F %R'); it is now $(date -u -s "@$1" '+%F %R') UTC"
        hwclock --systohc 2>/dev/null || true
    fi
}

# Runs dpkg, and retries while it is locked. Ubuntu's automatic updates hold the lock for a while
# after a boot.
run_dpkg() {
    local output tries=$timeout
    until output=$(WARPLINE_NO_RESTART=1 DEBIAN_FRONTEND=noninteractive dpkg "$@" 2>&1 </dev/null); do
        if [[ $output != *'locked by another process'* ]] || ((tries-- == 0)); then
            printf '%s\n' "$output" >&2
            die "dpkg failed"
        fi
        sleep 1
    done
    # These lines come from the package's own scripts.
    sed -n 's/^warpline: /  /p' <<<"$output" >&2
}

# The package would block a camera whose masks an older version drops. guard_masks has weighed that already.
install_package() { WARPLINE_DROP_MASKS=1 run_dpkg --force-confold --force-confmiss --install "$1"; }

# `is_installed PACKAGE` compares contents as well as versions, because two builds may share a
# version.
is_installed() {
    local file
    [[ $(dpkg-deb -f "$1" Version) == "$(installed_version)" ]] || return 1
    dpkg-deb -e "$1" "$here/control" || return 1
    for file in "$here"/control/*; do
        [[ ${file##*/} =~ ^(control|conffiles)$ ]] || cmp -s "$file" "/var/lib/dpkg/info/warpline.${file##*/}" || return 1
    done
    grep ' usr/bin/warpline$' "$here/control/md5sums" | md5sum --check --status
}
