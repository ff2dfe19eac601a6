#!/usr/bin/env bash
# Reads and edits a board's root file system, for flash.sh.
#
#   rootfs.sh check ROOT USER
#   rootfs.sh architecture ROOT
#   rootfs.sh glibc ROOT
#   rootfs.sh hostname ROOT                     prints the board's name, if it has a real one
#   rootfs.sh settings ROOT                     prints /etc/warpline as a tar file; needs root
#   rootfs.sh clear-nodes ROOT                  needs root
#   rootfs.sh inject ROOT PAYLOAD USER HOSTNAME needs root
#
# It edits the account files directly, because NVIDIA's l4t_create_default_user.sh takes the
# password on its command line, prints it, cannot add ssh keys and needs a chroot.
set -euo pipefail
shopt -s inherit_errexit
umask 022
here=$(dirname "$0")
root=$(realpath -- "$2")
first_boot_dir=/var/lib/warpline-first-boot

say() { echo "flash-and-run.sh: $*" >&2; }
die() { say "$@"; exit 1; }

# `host_path PATH` prints where the board's PATH is on this machine, resolving links as the board
# will. If the kernel resolved them, an absolute link in the tree would lead to this machine's own
# files.
host_path() {
    local rest=$1/ at='' part target links=0
    while [[ -n $rest ]]; do
        part=${rest%%/*} rest=${rest#*/}
        if [[ $part == .. ]]; then
            at=${at%/*}
        elif [[ -z $part || $part == . ]]; then
            continue
        elif [[ -L $root$at/$part ]]; then
            ((++links <= 40)) || die "$root$1 is a loop of links"
            target=$(readlink "$root$at/$part")
            [[ $target != /* ]] || at=''
            rest=$target/$rest
        else
            at+=/$part
        fi
    done
    echo "$root$at"
}

# `put PATH MODE [OWNER]` writes standard input to a file in the tree. It makes a new inode, because
# a tree is often a hard-linked copy of another.
put() {
    local file new
    file=$(host_path "$1")
    mkdir -p "${file%/*}"
    new=$(mktemp "$file.XXXXXX")
    cat >"$new"
    chown "${3:-0:0}" "$new"
    chmod "$2" "$new"
    mv -T "$new" "$file"
}

# `edit PATH AWK_ARGUMENTS...` filters a colon-separated file through awk, if the tree has that
# file.
edit() {
    local file text
    file=$(host_path "$1")
    [[ -f $file ]] || return 0
    text=$(awk -F: -v OFS=: "${@:2}" "$file")
    put "$1" "$(stat -c %a "$file")" "$(stat -c %u:%g "$file")" <<<"$text"
}

append() { LINE=$2 edit "$1" '1; END { print ENVIRON["LINE"] }'; }
# `field PATH NAME N` prints field N of NAME's line in a file such as /etc/passwd.
field() { awk -F: -v name="$2" -v n="$3" '$1 == name { print $n }' "$(host_path "$1")"; }

check() {
    local passwd uid
    [[ $root != / && ! $root -ef / ]] || die "$root is this machine's own root file system"
    passwd=$(host_path /etc/passwd)
    [[ -f $passwd && -f $(host_path /var/lib/dpkg/status) ]] ||
        die "$root holds no Ubuntu root file system; unpack NVIDIA's sample into it with \`sudo tar xpf\`"
    [[ $(stat -c %u "$passwd") == 0 ]] || die "$root was unpacked without root, and would not boot; use \`sudo tar xpf\`"
    uid=$(field /etc/passwd "$1" 3)
    [[ -z $uid ]] || ((uid >= 1000 && uid < 60000)) || die "--user: $1 is a system account; choose another name"
    [[ -n $uid || -z $(field /etc/group "$1" 3) ]] || die "--user: $1 is the name of a group; choose another name"
}

architecture() {
    awk '$1 == "Package:" { name = $2 } name == "dpkg" && $1 == "Architecture:" { found = $2 }
        END { print found ? found : "arm64" }' "$(host_path /var/lib/dpkg/status)"
}

glibc() {
    awk '$1 == "Package:" { name = $2 } name == "libc6" && $1 == "Version:" && match($2, /^2\.[0-9]+/) {
        print substr($2, 1, RLENGTH); exit }' "$(host_path /var/lib/dpkg/status)"
}

# A name such as localhost.localdomain is only a placeholder.
host_name() {
    local file
    file=$(host_path /etc/hostname)
    [[ ! -f $file ]] || awk 'NF && !/^#/ { if ($1 !~ /^localhost(\.|$)/) print $1; exit }' "$file"
}

settings() {
    local folder
    folder=$(host_path /etc/warpline)
    [[ -d $folder ]] || { tar -c -T /dev/null; return; }
    cd "$folder"
    find . -type f -print0 | tar -c --null -T -
}

# An interrupted apply_binaries.sh leaves these device nodes behind, and its next run fails on them.
clear_nodes() {
    local folder
    folder=$(host_path /dev)
    [[ $folder -ef /dev ]] || rm -f "$folder/random" "$folder/urandom"
}

# shellcheck disable=SC2016
add_user() {
    local id file folder
    if [[ -z $(field /etc/passwd "$user" 3) ]]; then
        id=$(awk -F: '{ used[$3] } END { for (id = 1000; id in used;) id++; print id }' \
            "$(host_path /etc/passwd)" "$(host_path /etc/group)")
        append /etc/group "$user:x:$id:"
        append /etc/gshadow "$user:!::"
        # The date of the last password change stays empty, because the board's clock may start in
        # 1970.
        append /etc/shadow "$user:*:::::::"
        append /etc/passwd "$user:x:$id:$id::/home/$user:/bin/bash"
    fi
    owner=$(field /etc/passwd "$user" 3):$(field /etc/passwd "$user" 4)
    folder=$(host_path "$(field /etc/passwd "$user" 6)")
    if [[ ! -d $folder ]]; then
        mkdir -p "$folder"
        [[ ! -d $(host_path /etc/skel) ]] || cp -a "$(host_path /etc/skel)/." "$folder"
        chown -hR "$owner" "$folder"
        chmod 750 "$folder"
    fi
    for file in /etc/group /etc/gshadow; do
        edit "$file" -v user="$user" '$1 ~ /^(sudo|adm|video|render|audio|i2c|gpio)$/ && !index("," $4 ",", "," user ",") {
            $4 = $4 ($4 == "" ? "" : ",") user } 1'
    done
}

# shellcheck disable=SC2016
add_logins() {
    local hash salt=() keys sudoers=/etc/sudoers.d/warpline-$user
    hash=$(field /etc/shadow "$user" 2)
    if [[ -f $payload/password ]]; then
        # The existing salt is reused, so that a rerun with the same password changes nothing.
        [[ ! $hash =~ ^\$6\$([./[:alnum:]]+)\$ ]] || salt=(-salt "${BASH_REMATCH[1]}")
        hash=$(openssl passwd -6 "${salt[@]}" -stdin <"$payload/password")
        HASH=$hash edit /etc/shadow -v user="$user" '$1 == user { $2 = ENVIRON["HASH"] } 1'
    fi
    if [[ $hash == \$* ]]; then
        rm -f "$(host_path /etc/sudoers.d)/${sudoers##*/}"
    else
        put "$sudoers" 440 <<<"$user ALL=(ALL:ALL) NOPASSWD: ALL"
        say "$user has no password, so sudo will ask for none"
    fi
    [[ -f $payload/keys ]] || return 0
    keys=$(field /etc/passwd "$user" 6)/.ssh/authorized_keys
    install -d -m 700 -o "${owner%:*}" -g "${owner#*:}" "$(host_path "${keys%/*}")"
    [[ -f $(host_path "$keys") ]] || put "$keys" 600 "$owner" </dev/null
    edit "$keys" '!seen[$0]++' "$payload/keys"
}

name_board() {
    put /etc/hostname 644 <<<"$1"
    edit /etc/hosts '!/^127\.0\.1\.1[ \t]/'
    append /etc/hosts "127.0.1.1 $1"
}

# Recorders tell cameras apart by an identity that derives from the machine id, so boards that are
# flashed from one tree must not share it. systemd fills an empty file at the first boot, from
# D-Bus's copy if there is one.
clear_machine_id() {
    local copy
    copy=$(host_path /var/lib/dbus)/machine-id
    put /etc/machine-id 444 </dev/null
    [[ ! -f $copy || -L $copy ]] || ln -sf /etc/machine-id "$copy"
}

# Disables NVIDIA's first-boot wizard. It is the default target, so a board with no screen would
# wait in it for ever.
skip_wizard() {
    local link
    link=$(host_path /etc/systemd/system)/default.target
    [[ ! $(readlink "$link") =~ oem-config|nv-oobe ]] || rm "$link"
    # This flag file makes newer releases do the wizard's other work automatically.
    [[ ! -d $(host_path /etc/nv) ]] || put /etc/nv/nvautoconfig 644 </dev/null
}

add_warpline() {
    local file wants
    while IFS= read -r -d '' file; do
        put "/etc/warpline/$file" 640 <"$payload/settings/$file"
    done < <(find "$payload/settings" -type f -printf '%P\0')
    put "$first_boot_dir/warpline.deb" 644 <"$payload/warpline.deb"
    put "$first_boot_dir/first-boot.sh" 755 <"$here/first-boot.sh"
    put /etc/systemd/system/warpline-first-boot.service 644 <"$here/warpline-first-boot.service"
    wants=$(host_path /etc/systemd/system/multi-user.target.wants)
    mkdir -p "$wants"
    ln -sfn /etc/systemd/system/warpline-first-boot.service "$wants/warpline-first-boot.service"
}

# Runs a command in the tree. Its mounts are in a private namespace, so none can be left behind and
# end up in the image.
# shellcheck disable=SC2016
in_chroot() {
    unshare --mount sh -ec 'mount -t tmpfs none "$1"
        for node in null zero urandom; do : >"$1/$node"; mount --bind "/dev/$node" "$1/$node"; done
        shift; exec chroot "$@"' - "$(host_path /dev)" "$root" \
        /usr/bin/env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C "$@"
}

# Installs the package in a chroot if this machine can run the tree's programs. Otherwise the first
# boot installs it.
install_now() {
    local qemu=/usr/bin/qemu-aarch64-static
    # Older hosts look for the emulator inside the tree, so it is copied there for the duration.
    if ! in_chroot dpkg --version &>/dev/null && [[ -x $qemu && ! -e $(host_path $qemu) ]]; then
        put $qemu 755 <"$(realpath $qemu)"
        copied_qemu=$(host_path $qemu)
        trap 'rm -f "$copied_qemu"' EXIT
    fi
    if in_chroot dpkg --version &>/dev/null; then
        in_chroot "$first_boot_dir/first-boot.sh" install || die "the package cannot be installed in $root; dpkg says why above"
    else
        say "this machine cannot run the tree's programs (qemu-user-static would), so the first boot installs the package"
    fi
}

case $1 in
    check) check "$3" ;;
    architecture | glibc | settings) "$1" ;;
    hostname) host_name ;;
    clear-nodes) clear_nodes ;;
    inject)
        payload=$3 user=$4
        check "$user"
        add_user
        add_logins
        name_board "$5"
        clear_machine_id
        skip_wizard
        add_warpline
        install_now
        ;;
    *) die "rootfs.sh has no command $1" ;;
esac
