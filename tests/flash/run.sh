#!/usr/bin/env bash
# Tests --flash and --rootfs against stand-ins. It needs root, as flashing does. The arguments name
# the cases to run (default: all).
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/flash/stand-ins.sh
source "$here/stand-ins.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset USER
root=l4t/rootfs first_boot=var/lib/warpline-first-boot
common=(--package "$scratch/arm64.deb" --user ada --ssh-key "$scratch/key.pub" --check-with "$scratch/warpline")

fail() { echo "line ${BASH_LINENO[-3]}: $*" >&2; exit 1; }
deploy() { FLASH_USB_DEVICES=$PWD/usb "$here/../../scripts/flash-and-run.sh" "${common[@]}" "$@" >output 2>&1 </dev/null; }
flash() { deploy --flash l4t --yes "$@"; }
has() { grep -qE -- "$2" "$1" || fail "$1 lacks $2: $(cat "$1")"; }
same() { [[ $1 == "$2" ]] || fail "$(diff <(echo "$1") <(echo "$2"))"; }
state() { find "$1" -printf '%p %m %U:%G %l\n' | sort && find "$1" -type f -exec cksum {} + | sort; }
boot() { chroot "$1" /usr/bin/env -i PATH=/usr/bin /$first_boot/first-boot.sh >output 2>&1; }
cameras() { printf '  default   -i %s\n' "$@"; }

# `refused WORDS COMMAND...` expects the command to fail with WORDS, without changing the tree or
# running NVIDIA's scripts.
refused() {
    local before
    before=$(state l4t)
    ! "${@:2}" || fail "not refused: ${*:2}"
    has output "$1"
    same "$before" "$(state l4t)"
    [[ ! -e calls ]] || fail "it ran $(cat calls)"
}

case_r32_with_a_key() {
    rm -r l4t && make_l4t R32
    mkdir $root/var/lib/dbus
    echo 0123456789abcdef0123456789abcdef | tee $root/etc/machine-id >$root/var/lib/dbus/machine-id
    flash --hostname gate-1
    same "$(cat calls)" $'apply_binaries.sh\nflash.sh jetson-xavier mmcblk0p1'
    has output "ERASES.*vendor's drivers"
    [[ ! -L board/etc/systemd/system/default.target ]] || fail "the wizard is on"
    has board/etc/passwd '^ada:x:1000:1000:'
    has board/etc/group '^video:.*:ada$'
    has board/etc/hosts '^127.0.1.1 gate-1$'
    has board/etc/sudoers.d/warpline-ada NOPASSWD
    cmp "$scratch/key.pub" board/home/ada/.ssh/authorized_keys
    same "$(stat -c '%a %u' board/home/ada/{.profile,.ssh,.ssh/authorized_keys} | xargs)" '644 1000 700 1000 600 1000'
    same "$(stat -c %a board/etc/{shadow,warpline/token} | xargs)" '640 640'
    has board/etc/warpline/warpline.toml '^input = ".*no-camera-chosen"'
    has board/etc/warpline/warpline.toml '^rtsp_listen = "0.0.0.0:8554"'
    same "$(tail -n 3 output | xargs)" 'http://192.168.55.1:8080/ rtsp://192.168.55.1:8554/door http://192.168.55.1:8080/onvif/device_service'
    same "$(cat board/etc/machine-id; readlink board/var/lib/dbus/machine-id)" /etc/machine-id
}

case_r35_with_a_password_twice() {
    local before hash
    printf '\xef\xbb\xbfa b:c\r\n' >password
    flash --password-file password --input csi://0 --rtsp-listen off
    has calls '^flash.sh jetson-agx-xavier-devkit mmcblk0p1$'
    has board/etc/group '^render:.*:ada$'
    has board/etc/warpline/warpline.toml '^input = "csi://0"'
    hash=$(grep ^ada: board/etc/shadow | cut -d: -f2)
    same "$(perl -e 'print crypt "a b:c", $ARGV[0]' "$hash")" "$hash"
    [[ ! -e board/etc/sudoers.d/warpline-ada ]] || fail "sudo asks for no password"
    before=$(state $root)
    flash --password-file password --board jetson-agx-xavier-industrial
    same "$before" "$(state $root)"
    has board/etc/warpline/warpline.toml '^rtsp_listen = "off"'
    same "$(tail -n +3 calls)" 'flash.sh jetson-agx-xavier-industrial mmcblk0p1'
}

case_wrong_boards() {
    plug 1-3 0955:7019
    refused 'several.*1-2 1-3' flash
    rm -r usb/1-[23]
    refused 'no board' flash
    plug 1-2 0955:7020
    refused 'has booted' flash
    plug 1-2 0955:7023
    refused 'an Orin' flash
    plug 1-2 0955:7e19
    refused 'Xavier NX' flash
}

case_wrong_options() {
    refused 'private key' flash --ssh-key "$scratch/key"
    refused 'not OpenSSH public keys' flash --ssh-key $root/etc/hosts
    refused 'system account' flash --user root
    refused 'name of a group' flash --user video
    refused 'small letters' flash --user a:b
    refused 'hyphens' flash --hostname 'a b'
    refused 'no nothing.conf' flash --board nothing
    refused 'not an AGX Xavier' flash --board jetson-agx-orin-devkit
    make_package other.deb amd64
    refused 'is for amd64' flash --package other.deb
    make_package other.deb arm64 && echo 'Depends: libc6 (>= 2.34), passwd' >>deb/DEBIAN/control
    dpkg-deb -Zgzip -b deb other.deb >/dev/null
    printf '%s\n' 'Package: libc6' 'Version: 2.31-0ubuntu9.9' >$root/var/lib/dpkg/status
    refused 'needs glibc 2.34, and .* has 2.31' flash --package other.deb --dry-run
    refused 'apply_binaries.sh first' deploy --rootfs $root
    refused 'no Ubuntu root' deploy --rootfs usb
    chown 1000 $root/etc/passwd
    refused 'without root' flash
    chown 0 $root/etc/passwd && rm l4t/*xavier*.conf
    refused 'R32 or R35' flash
}

case_host_name() {
    echo localhost.localdomain >$root/etc/hostname
    flash --dry-run
    has output 'name the board warpline,'
    flash
    same "$(cat board/etc/hostname)" warpline
    has board/etc/hosts '^127.0.1.1 warpline$'
    flash --hostname gate-1
    flash
    same "$(cat board/etc/hostname; grep -c 127.0.1.1 board/etc/hosts)" $'gate-1\n1'
}

case_missing_programs() {
    local PATH=$PWD/programs:$scratch/system
    refused 'lacks: xmllint lz4c python lbzip2\..*install libxml2-utils lz4 python-is-python3 lbzip2' flash
    cp -r "$scratch/programs" . && rm programs/{lz4c,lbzip2}
    touch $root/etc/nv_tegra_release
    refused 'lacks: lz4c\.' flash --dry-run
    deploy --rootfs $root
}

case_settings_are_checked_and_files_travel() {
    mkdir site && printf '%s\n' '[views.floor]' 'map = "@maps/floor.txt"' >site/site.toml
    refused 'maps/floor.txt, which is not here' flash --config site/site.toml
    refused celing flash --mount celing
    refused celing flash --mount celing --dry-run
    mkdir site/maps && echo 'source(y, x)' >site/maps/floor.txt
    flash --config site/site.toml
    cmp site/maps/floor.txt board/etc/warpline/maps/floor.txt
    has output 'not checked'
    # The tree has the file by now.
    rm -r site/maps
    flash --config site/site.toml
}

answer() {
    FLASH_USB_DEVICES=$PWD/usb script -qec \
        "$(printf '%q ' "$here/../../scripts/flash-and-run.sh" "${common[@]}" --flash l4t)" /dev/null <<<"$1" >output
}

case_it_asks_first() {
    refused 'no terminal' deploy --flash l4t
    refused 'nothing was changed' answer y
    answer erase
    has calls ^flash.sh
}

case_dry_run() {
    local before
    before=$(state l4t)
    deploy --flash l4t --dry-run
    has output 'would run ./flash.sh jetson-agx-xavier-devkit'
    same "$before" "$(state l4t)"
    touch $root/etc/nv_tegra_release
    before=$(state l4t)
    deploy --rootfs $root --dry-run
    same "$before" "$(state l4t)"
    [[ ! -e calls ]] || fail "it ran $(cat calls)"
}

case_nvidias_scripts_fail() {
    touch apply-fails flash-fails
    ! flash || fail "a failure was missed"
    same "$(cat calls)" apply_binaries.sh
    rm apply-fails calls
    ! flash || fail "a failure was missed"
    has calls ^apply_binaries.sh
    has output 'flash.sh failed'
}

case_links_stay_in_the_tree() {
    local before
    mkdir -p host/{home,settings,units} && echo laptop >host/name
    touch $root/etc/nv_tegra_release
    ln -s "$PWD/host/home" $root/home
    ln -s "$PWD/host/settings" $root/etc/warpline
    ln -s "$PWD/host/units" $root/etc/systemd/system/multi-user.target.wants
    ln -s ../../../host/name $root/etc/hostname
    before=$(state host)
    deploy --rootfs $root --hostname gate
    same "$before" "$(state host)"
    has $root/host/name '^gate$'
    has "$root$PWD/host/settings/warpline.toml" ^input
    has "$root$PWD/host/home/ada/.ssh/authorized_keys" ^ssh-ed25519
}

# Switches the tree and the package to this machine's architecture, so that the real dpkg can
# install it.
go_native() {
    local arch
    arch=$(dpkg --print-architecture)
    make_package native.deb "$arch"
    printf '%s\n' 'Package: dpkg' 'Status: install ok installed' 'Version: 1' "Architecture: $arch" \
        'Maintainer: tests' 'Description: stand-in' >$root/var/lib/dpkg/status
    common+=(--package native.deb)
}

case_chroot_installs() {
    go_native
    make_runnable $root
    flash
    flash
    same "$(dpkg-query --admindir board/var/lib/dpkg -W -f '${db:Status-Status}' warpline)" installed
    same "$(stat -c '%a %u:%g' board/etc/warpline/warpline.toml)" '640 0:900'
    has board/etc/warpline/warpline.toml no-camera-chosen
    same "$(sort -u board/systemctl.log)" 'enable warpline.service'
    same "$(ls board/dev)" ''
}

case_first_boot_installs_and_picks() {
    go_native
    flash
    has output 'first boot installs'
    make_runnable board
    : >board/cameras
    cameras /dev/video0 >board/cameras.1
    cameras /dev/video0 /dev/video2 | tee board/cameras.2 >board/cameras.3
    ! boot board || fail "it ended with no camera chosen"
    has output '^2 usable cameras'
    has board/systemctl.log '^enable warpline'
    has board/etc/warpline/warpline.toml no-camera-chosen
    cameras '/dev/v4l/by-id/usb-A&B|C,size=640x480' | tee board/cameras >board/cameras.1
    boot board
    has board/etc/warpline/warpline.toml '^input = "/dev/v4l/by-id/usb-A&B\|C,size=640x480"$'
    has board/systemctl.log 'restart warpline'
    same "$(find board -name '*first-boot*')" ''
}

cd "$scratch" && umask 022 && make_package arm64.deb arm64 && ssh-keygen -q -t ed25519 -N '' -f key && make_programs || exit
PATH=$scratch/programs:$PATH
# This stands in for `warpline check`, which tests/deploy/check.sh tries for real.
put_script ./warpline <<'END'
case $* in
    --version) echo warpline 1 ;;
    *--help) echo --rtsp-listen ;;
    *) if grep celing warpline.toml >&2; then exit 2; else echo '[views.door]'; fi ;;
esac
END
# shellcheck disable=SC2046
(($#)) || set -- $(compgen -A function case_ | cut -c6-)
status=0
for name; do
    # The subshell must not be used as a condition, because that would disable `set -e` inside it.
    (set -e; mkdir "$name"; cd "$name"; make_l4t R35; plug 1-1 046d:7019; plug 1-2 0955:7019; "case_$name")
    # shellcheck disable=SC2181
    if (($? == 0)); then echo "ok $name"; else status=1; echo "FAILED $name"; cat "$name/output"; fi
done
((status == 0))
