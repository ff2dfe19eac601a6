# shellcheck shell=bash disable=SC2154
# The --flash and --rootfs modes of flash-and-run.sh. Every check that can fail runs before the
# first write.

# This placeholder input makes the service wait for a camera, instead of running the demo, until
# first-boot.sh has found one.
no_camera=/dev/v4l/by-id/no-camera-chosen
pick_input() { echo "$no_camera"; }

run_rootfs() { as_root "$repo/scripts/deploy/rootfs.sh" "$@"; }

# Prints "PORT PRODUCT" for each Jetson on USB. NVIDIA's other devices have product ids outside
# 7xxx.
jetsons_on_usb() {
    local device
    for device in "${FLASH_USB_DEVICES:-/sys/bus/usb/devices}"/*; do
        [[ -r $device/idVendor && $(<"$device/idVendor") == 0955 ]] || continue
        case $(<"$device/idProduct") in
            7?1[89] | 7?2[0136]) echo "${device##*/} $(<"$device/idProduct")" ;;
        esac
    done
}

# Sets $usb_port to the port of the AGX Xavier in recovery mode, and fails unless that is the only
# Jetson on USB.
find_board() {
    local found model
    local recovery='connect the USB-C port away from the power jack, hold the middle button, and press reset or power'
    found=$(jetsons_on_usb)
    [[ -n $found ]] || die "no board is in recovery mode on USB: $recovery"
    [[ $found != *$'\n'* ]] ||
        die "several Jetsons are on USB, at ports $(cut -d' ' -f1 <<<"$found" | xargs); unplug all but one"
    usb_port=${found% *}
    case ${found#* } in
        7019) return ;;
        7020) die "the Jetson on USB has booted. To keep its system, give USER@192.168.55.1 instead of --flash. To erase it, $recovery" ;;
        7e19)
            [[ $board != *xavier*8gb* ]] || return 0
            model='a Xavier NX, or an 8 GB AGX Xavier, which needs its --board'
            ;;
        7?23) model='an Orin' ;;
        7f21) model='a Nano' ;;
        *) model='another model' ;;
    esac
    die "--flash is for the AGX Xavier, and the board on USB (0955:${found#* }) is $model. Prepare its system with --rootfs, and flash it with NVIDIA's tools"
}

# Sets $board to the board's name for flash.sh. NVIDIA renamed the developer kit during R32, so the
# name comes from the configuration files that the release has.
choose_board() {
    local name
    if [[ -n $board ]]; then
        [[ $board != [-.]* && $board != */* && -f $l4t_dir/$board.conf ]] || die "--board: $l4t_dir has no $board.conf"
        [[ ! $board =~ orin|nano|tx[12]|xavier-nx ]] || die "--board: $board is not an AGX Xavier"
        return
    fi
    for name in jetson-agx-xavier-devkit jetson-xavier; do
        [[ ! -f $l4t_dir/$name.conf ]] || { board=$name; return; }
    done
    die "$l4t_dir has no configuration for the AGX Xavier, which needs Jetson Linux R32 or R35; name a vendor's with --board"
}

check_tree() {
    [[ $(uname -s) == Linux ]] || die "a root file system can only be prepared on Linux"
    "$repo/scripts/deploy/rootfs.sh" check "$1" "$user"
}

# Validates the first user's options, and copies the keys and the password into $work/payload.
check_first_user() {
    [[ -n $user ]] || usage_error "name the first user with --user, so that the first boot needs no screen"
    [[ $user =~ ^[a-z][a-z0-9_-]{0,31}$ ]] || usage_error "--user takes up to 32 small letters, digits, - and _, and starts with a letter"
    [[ $user != warpline ]] || usage_error "--user: warpline is the service's own account"
    [[ -z $hostname || $hostname =~ ^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$ ]] ||
        usage_error "--hostname takes up to 63 letters, digits and inner hyphens"
    [[ -n $ssh_key$password_file ]] || usage_error "give $user a way to log in, with --ssh-key or --password-file"
    mkdir "$work/payload"
    if [[ -n $ssh_key ]]; then
        local key
        plain_text "$ssh_key" | awk 'NF && !/^ *#/' >"$work/payload/keys"
        ! grep -q 'PRIVATE KEY' "$work/payload/keys" || die "--ssh-key: $ssh_key is a private key; give the .pub file"
        [[ -s $work/payload/keys ]] || die "--ssh-key: $ssh_key is empty"
        while IFS= read -r key; do
            ssh-keygen -lf - <<<"$key" &>/dev/null ||
                die "--ssh-key: $ssh_key is not OpenSSH public keys, one a line; ssh-keygen -i converts other forms"
        done <"$work/payload/keys"
    fi
    if [[ -n $password_file ]]; then
        plain_text "$password_file" | sed -n 1p >"$work/payload/password"
        [[ -n $(<"$work/payload/password") ]] || die "--password-file: the first line of $password_file is empty"
        openssl passwd -6 probe &>/dev/null || die "--password-file needs OpenSSL 1.1.1 or later; install it, or use --ssh-key"
    fi
}

# `gather_payload ROOT` collects the package and the settings in $work/payload. The options apply on
# top of any settings already in ROOT, including its token.
gather_payload() {
    local wanted actual deb=$work/payload/warpline.deb settings=$work/payload/settings file
    local packaged_settings=$work/unpacked/usr/share/warpline/warpline.toml
    have dpkg-deb || die "dpkg-deb is missing; install dpkg"
    wanted=$("$repo/scripts/deploy/rootfs.sh" architecture "$1")
    file=$(package_path "$wanted")
    cp "$file" "$deb"
    [[ $(dpkg-deb -f "$deb" Package) == warpline ]] || die "$file is not a package of warpline"
    dpkg-deb -x "$deb" "$work/unpacked" || die "$file is damaged; copy or build it again"
    actual=$(dpkg-deb -f "$deb" Architecture)
    [[ $actual == "$wanted" ]] || die "$file is for $actual, but $1 is for $wanted"
    mkdir "$settings"
    cp "$packaged_settings" "$settings"
    [[ -n $dry_run ]] || run_rootfs settings "$1" | tar -x -C "$settings"
    stage_settings "$settings"
}

# `plan ROOT` prints what a real run would do, for --dry-run.
plan() {
    say "would install ${package:-a newly built package} in $1, and enable it with ${input:-${config:-the sole camera}}"
    say "would add the user $user${hostname:+, name the board $hostname}, and switch NVIDIA's first-boot wizard off"
    [[ -z $package ]] || gather_payload "$1"
}

inject() { run_rootfs inject "$1" "$work/payload" "$user" "$hostname"; }

how_to_reach() {
    local settings=$work/payload/settings rtsp web
    rtsp=$(rtsp_port_of "$(setting "$settings" rtsp_listen)") web=$(split_address "$(setting "$settings" listen)" 8080)
    say "once it has booted: ssh $user@192.168.55.1 over the USB cable, then see \`systemctl status warpline\`"
    [[ ! -f $settings/token ]] || say "the page's token is in $1/etc/warpline/token, and at that path on the board"
    if [[ -n $rtsp ]]; then
        say "recorders use rtsp://HOST:$rtsp/VIEW or http://HOST:${web#* }/onvif/device_service, with any user name and the token as the password"
        say "for one that takes at most 16 characters, make a --token-file with \`openssl rand -base64 12 | tr +/ Xx\`"
    fi
    [[ $(toml_value "$settings/warpline.toml" input) != "$no_camera" ]] ||
        say "no input was given, so the board waits until exactly one camera is connected, and takes it"
}

confirm_erasing() {
    local answer
    say "this ERASES the AGX Xavier at USB port $usb_port: its system, its data, and any camera or carrier vendor's drivers."
    say "It also skips the wizard that shows NVIDIA's licence, which is in rootfs/usr/share/doc/nvidia-tegra; going on accepts it."
    [[ -z $yes$dry_run ]] || return 0
    [[ -t 0 ]] || die "there is no terminal to ask on; add --yes to erase the board"
    read -r -p 'Type "erase" to go on: ' answer || true
    [[ $answer == erase ]] || die "nothing was changed"
}

inject_rootfs() {
    [[ -z $board ]] || usage_error "--board has no meaning for --rootfs"
    check_first_user
    check_tree "$rootfs_dir"
    [[ -e $rootfs_dir/etc/nv_tegra_release || ! -e $rootfs_dir/../apply_binaries.sh ]] ||
        die "run apply_binaries.sh first: run later, it would switch the first-boot wizard on again"
    [[ -z $dry_run ]] || { plan "$rootfs_dir"; return; }
    gather_payload "$rootfs_dir"
    inject "$rootfs_dir"
    say "$rootfs_dir is ready. Flash it without flash.sh's -r, which would reuse an older image"
    how_to_reach "$rootfs_dir"
}

flash_board() {
    local root unfinished confirmed_port apply=''
    [[ ! -d $l4t_dir/Linux_for_Tegra ]] || l4t_dir+=/Linux_for_Tegra
    l4t_dir=$(cd -- "$l4t_dir" && pwd -P)
    root=$l4t_dir/rootfs unfinished=$l4t_dir/.warpline-applying
    [[ -x $l4t_dir/flash.sh && -x $l4t_dir/apply_binaries.sh ]] ||
        die "$l4t_dir is not a Linux_for_Tegra folder: it lacks flash.sh or apply_binaries.sh"
    [[ $l4t_dir != *[[:space:]]* ]] || die "NVIDIA's scripts break on the space in $l4t_dir; move the folder"
    check_first_user
    check_tree "$root"
    choose_board
    find_board
    # apply_binaries.sh writes the release file before it ends, so a marker file records an
    # unfinished run.
    [[ -e $root/etc/nv_tegra_release && ! -e $unfinished ]] || apply=1
    confirm_erasing
    if [[ -n $dry_run ]]; then
        [[ -z $apply ]] || say "would run ./apply_binaries.sh"
        plan "$root"
        say "would run ./flash.sh $board mmcblk0p1"
        return
    fi
    gather_payload "$root"
    if [[ -n $apply ]]; then
        as_root touch "$unfinished"
        run_rootfs clear-nodes "$root"
        (cd "$l4t_dir" && as_root ./apply_binaries.sh) ||
            die "apply_binaries.sh failed, and the board is untouched; it needs qemu-user-static and lbzip2"
        as_root rm "$unfinished"
    fi
    inject "$root"
    # Minutes have passed since the user confirmed, so this checks that the board is still on the
    # same port.
    confirmed_port=$usb_port
    find_board
    [[ $usb_port == "$confirmed_port" ]] || die "the board is now at USB port $usb_port instead of $confirmed_port; run this again"
    # NVIDIA's script checks the variable USER, which containers leave unset.
    (cd "$l4t_dir" && as_root env USER=root ./flash.sh "$board" mmcblk0p1) ||
        die "NVIDIA's flash.sh failed, and the board may not boot; put it in recovery mode and run this again"
    say "the board is flashed"
    how_to_reach "$root"
}
