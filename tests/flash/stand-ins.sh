# shellcheck shell=bash
# Stand-ins for NVIDIA's Linux_for_Tegra folder, for sysfs's USB devices, and for the package.

# `put_script FILE` writes standard input as an executable shell script.
put_script() { mkdir -p "${1%/*}" && { echo '#!/bin/sh -e'; cat; } >"$1" && chmod +x "$1"; }

# `make_l4t R32|R35` imitates a freshly unpacked release in ./l4t. Its scripts log their calls in
# ./calls.
make_l4t() {
    local root=l4t/rootfs group id=40 groups=(sudo adm video)
    mkdir -p $root/{dev,tmp,etc/{skel,systemd/system},usr/{bin,lib},var/lib/dpkg/{info,updates}}
    if [[ $1 == R32 ]]; then
        touch l4t/jetson-xavier.conf
    else
        touch l4t/jetson-{agx-xavier-{devkit,industrial},agx-orin-devkit}.conf
        mkdir $root/etc/nv
        groups+=(render)
    fi
    echo 'root:x:0:0::/root:/bin/bash' >$root/etc/passwd
    echo 'root:*:18000:0:99999:7:::' >$root/etc/shadow
    chmod 640 $root/etc/shadow
    echo 'root:x:0:' >$root/etc/group
    for group in "${groups[@]}"; do echo "$group:x:$((++id)):" >>$root/etc/group; done
    echo '127.0.0.1 localhost' >$root/etc/hosts
    touch $root/etc/skel/.profile $root/var/lib/dpkg/status
    put_script l4t/apply_binaries.sh <<END
echo apply_binaries.sh "\$@" >>../calls
echo '# $1 (release)' >rootfs/etc/nv_tegra_release
# The real script unpacks with lbzip2.
[ ! -e rootfs/dev/random ]
touch rootfs/dev/random
[ ! -e ../apply-fails ]
rm rootfs/dev/random
ln -sf nv-oem-config.target rootfs/etc/systemd/system/default.target
END
    put_script l4t/flash.sh <<'END'
echo flash.sh "$@" >>../calls
[ "$USER" = root ] && [ -f "$1.conf" ] && [ ! -e ../flash-fails ] || exit 1
rm -rf ../board && cp -a rootfs ../board
END
}

# `make_programs` puts stubs of the programs that NVIDIA's scripts need into ./programs, and links to all
# of this machine's other programs into ./system.
make_programs() {
    local name
    mkdir system && ln -s /usr/bin/* system && ln -sf /usr/sbin/* system
    for name in xmllint lz4c python lbzip2; do
        rm -f system/$name
        put_script programs/$name </dev/null
    done
}

# `plug PORT VENDOR:PRODUCT` adds a USB device to the fake sysfs in ./usb.
plug() { mkdir -p "usb/$1" "usb/$1:1.0" && echo "${2%:*}" >"usb/$1/idVendor" && echo "${2#*:}" >"usb/$1/idProduct"; }

# `make_package FILE ARCH` builds a stub package, whose `warpline` only prints the file /cameras.
make_package() {
    mkdir -p deb/{DEBIAN,usr/share/warpline}
    printf '%s\n' 'Package: warpline' 'Version: 1' "Architecture: $2" 'Maintainer: tests' 'Description: stand-in' >deb/DEBIAN/control
    cat "$(dirname "${BASH_SOURCE[0]}")/../../packaging/warpline.toml" >deb/usr/share/warpline/warpline.toml
    put_script deb/DEBIAN/postinst <<<'grep -q ^warpline: /etc/group || echo warpline:x:900: >>/etc/group'
    put_script deb/usr/bin/warpline <<<'cat /cameras'
    dpkg-deb -Zgzip -b deb "$1" >/dev/null
}

# `make_runnable ROOT` copies this machine's dpkg and shell into a tree, so that a chroot works.
make_runnable() {
    local name programs=()
    for name in sh env dpkg dpkg-deb dpkg-split tar rm diff chgrp grep sed cat; do programs+=("$(type -P $name)"); done
    cp "${programs[@]}" "$1/usr/bin"
    ln -s usr/bin "$1/bin"
    ldd "${programs[@]}" | grep -o '/[^ ]*\.so[^ ]*' | sort -u | xargs cp --parents -t "$1"
    for name in ldconfig start-stop-daemon; do put_script "$1/usr/bin/$name" </dev/null; done
    put_script "$1/usr/bin/systemctl" <<<'echo "$*" >>/systemctl.log'
    # Each sleep installs the next list of cameras. After the last list it fails, which stands for a
    # power cut.
    # shellcheck disable=SC2016
    put_script "$1/usr/bin/sleep" <<<'for next in /cameras.*; do cat "$next" >/cameras; exec rm "$next"; done'
}
