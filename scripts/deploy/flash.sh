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

# `check_programs [as_root]` names every program that NVIDIA's scripts need and this machine lacks. They
# would find that out only after minutes of work. sudo has a PATH of its own, so a real run asks root too.
check_programs() {
    local need missing='' packages='' needs=(xmllint:libxml2-utils lz4c:lz4 python:python-is-python3)
    local applying=("$l4t_dir/apply_binaries.sh" "$l4t_dir/nv_tegra/nv-apply-debs.sh")
    ! grep -qs '^#!.*python3' "$l4t_dir/bootloader/tegraflash.py" || needs+=(python3:python3)
    if [[ -n $apply ]]; then
        ! grep -qs lbzip2 "${applying[@]}" || needs+=(lbzip2:lbzip2)
        [[ -f $l4t_dir/nv_tegra/qemu-aarch64-static || -f $l4t_dir/../qemu-aarch64-static ]] ||
            ! grep -qs qemu-aarch64-static "${applying[@]}" || needs+=(qemu-aarch64-static:qemu-user-static)
    fi
    for need in "${needs[@]}"; do
        # shellcheck disable=SC2016
        "$@" sh -c 'command -v "$1"' sh "${need%:*}" >/dev/null || missing+=" ${need%:*}" packages+=" ${need#*:}"
    done
    [[ -z $missing ]] ||
        die "NVIDIA's scripts need programs that this machine lacks${1:+ for root}:$missing. Install them with \`sudo apt-get install$packages\`"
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

# `stage_payload ROOT` checks the package, and stages and checks the settings in $work/payload. The
# options apply on top of any settings already in ROOT, including its token.
stage_payload() {
    local settings=$work/payload/settings glibc
    have dpkg-deb || die "dpkg-deb is missing; install dpkg"
    tree_arch=$("$repo/scripts/deploy/rootfs.sh" architecture "$1")
    inspect_package
    [[ -z $package || $package_arch == "$tree_arch" ]] || die "$package is for $package_arch, but $1 is for $tree_arch"
    glibc=$("$repo/scripts/deploy/rootfs.sh" glibc "$1")
    ! needs_newer_glibc "$glibc" || die "$package needs glibc $package_glibc, and $1 has $glibc; build it with scripts/build-deb.sh"
    [[ -n $hostname ]] || hostname=$("$repo/scripts/deploy/rootfs.sh" hostname "$1")
    hostname=${hostname:-warpline}
    gather_files
    mkdir "$settings"
    [[ ! -f $packaged_settings ]] || cp "$packaged_settings" "$settings"
    if [[ -z $dry_run ]]; then
        run_rootfs settings "$1" | tar -x -C "$settings"
    elif [[ -e $1/etc/warpline ]]; then
        not_checked "the settings that are in the tree already, which only root may read"
    fi
    stage_settings "$settings"
    check_settings "$settings"
    # No board checks these settings before it boots with them, so a real run shows the list too.
    [[ -n $dry_run ]] || print_unchecked >&2
}

add_package() {
    local file
    file=$(package_path "$tree_arch")
    cp "$file" "$work/payload/warpline.deb"
}

# `plan ROOT` prints what a real run would do, for --dry-run.
plan() {
    local source=${input:-${config_name:-the sole camera}}
    say "would install ${package:-a newly built package} in $1, and enable it with $(hide_secrets <<<"$source")"
    list_site_files | while IFS= read -r source; do say "would $source"; done
    say "would add the user $user, name the board $hostname, and switch NVIDIA's first-boot wizard off"
}

inject() { run_rootfs inject "$1" "$work/payload" "$user" "$hostname"; }

# `board_url SCHEME ADDRESS DEFAULT_PORT` prints the start of the URL that reaches an address over the USB cable.
board_url() {
    local name port
    read -r name port <<<"$(split_address "$2" "$3")"
    [[ $name != 0.0.0.0 && $name != '[::]' ]] || name=192.168.55.1
    [[ -z $name ]] || echo "$1://$name:$port"
}

# `how_to_reach ROOT` ends a run with the addresses of the page, the RTSP streams and ONVIF.
how_to_reach() {
    local settings=$work/payload/settings rtsp web view views=''
    rtsp=$(board_url rtsp "$(setting "$settings" rtsp_listen)" "$rtsp_port") web=$(board_url http "$(setting "$settings" listen)" 8080)
    say "once it has booted: ssh $user@192.168.55.1 over the USB cable, then see \`systemctl status warpline\`"
    [[ $(toml_value "$settings/warpline.toml" input) != "$no_camera" ]] ||
        say "no input was given, so the board waits until exactly one camera is connected, and takes it"
    [[ ! -f $settings/token ]] || say "the page's token is in $1/etc/warpline/token, and at that path on the board"
    if [[ -n $rtsp ]]; then
        say "a recorder logs in to RTSP and ONVIF with any user name, and the token as the password"
        say "for one that takes at most 16 characters, make a --token-file with \`openssl rand -base64 12 | tr +/ Xx\`"
    fi
    say "on a network, the board's address there takes the place of 192.168.55.1"
    echo "$web/"
    [[ -n $rtsp ]] || return 0
    [[ ! -f $work/checked ]] || views=$(sed -n 's/^\[views\.\([A-Za-z0-9_-]*\)\].*/\1/p' "$work/checked")
    for view in ${views:-VIEW}; do echo "$rtsp/$view"; done
    echo "$web/onvif/device_service"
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
    stage_payload "$rootfs_dir"
    [[ -z $dry_run ]] || { plan "$rootfs_dir"; print_unchecked; return; }
    add_package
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
    # apply_binaries.sh writes the release file before it ends, so a marker file records an
    # unfinished run.
    [[ -e $root/etc/nv_tegra_release && ! -e $unfinished ]] || apply=1
    check_programs
    [[ -n $dry_run ]] || check_programs as_root
    stage_payload "$root"
    find_board
    confirm_erasing
    if [[ -n $dry_run ]]; then
        [[ -z $apply ]] || say "would run ./apply_binaries.sh"
        plan "$root"
        say "would run ./flash.sh $board mmcblk0p1"
        print_unchecked
        return
    fi
    add_package
    if [[ -n $apply ]]; then
        as_root touch "$unfinished"
        run_rootfs clear-nodes "$root"
        (cd "$l4t_dir" && as_root ./apply_binaries.sh) ||
            die "apply_binaries.sh failed, and the board is untouched; its own output says why, and the release's Quick Start guide lists what it needs"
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
