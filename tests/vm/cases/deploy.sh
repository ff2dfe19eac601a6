#!/usr/bin/env bash
# Tests scripts/flash-and-run.sh over ssh, with the real package and a user whose sudo asks for a
# password.
set -euo pipefail
cd "$(dirname "$0")/../../.."
work=$(mktemp -d)
log=$work/log host=field@vm arch=$(<"$VM_DIR/arch") code=0
camera=/dev/video0,size=320x180,fps=5 driver=/sys/bus/platform/drivers/vivid

# Logging in is slow under emulation, so the test's own commands share one ssh connection.
guest() { tests/vm/vm.sh ssh -o ControlMaster=auto -o ControlPath="$work/root" -o ControlPersist=120 -o ServerAliveInterval=10 "$@"; }
die() { echo "deploy: $*" >&2; tail -n 40 "$log" >&2; exit 1; }
says() { grep -qF -- "$1" "$log" || die "nothing says \`$1\`"; }
options=(--ssh-config "$VM_DIR/ssh_config" --password-file "$work/password" --snapshots "$work")
run_script() { code=0; scripts/flash-and-run.sh "${options[@]}" "$@" >"$log" 2>&1 || code=$?; }
works() { run_script "$@"; ((code == 0)) || die "$* failed"; }
fails() { run_script "$@"; ((code == 1)) || die "$* gave status $code"; }

# `eventually WHAT GUEST_COMMAND` repeats the command in the guest until it succeeds.
eventually() {
    local end=$((SECONDS + 400))
    until guest "$2" 2>/dev/null; do
        ((SECONDS < end)) || die "$1: it never happened"
        sleep 1
    done
}
await_frames() { eventually "frames $1" 'systemctl show -p StatusText warpline | grep -q =running:'; }
process() { guest systemctl show -p InvocationID warpline; }
# shellcheck disable=SC2016
contents() { guest 'dpkg-query -W -f "\${Status} \${Version}\n" warpline; md5sum /usr/bin/warpline /etc/warpline/*; stat -c "%U:%G %a" /etc/warpline/*'; }
expect_unchanged() { [[ $(contents) == "$before" ]] || die "$1 left changes: $(diff <(echo "$before") <(contents))"; await_frames "after $1"; }

# Restores the guest for later cases. That includes its clock, which a step sets wrong.
clean_up() {
    guest "systemctl stop warpline-deploy warpline; dpkg --purge warpline; rm -rf /etc/warpline /var/{lib,cache}/warpline{,-deploy}
        systemctl disable --now warpline-mediamtx; rm -rf /usr/local/lib/warpline-mediamtx /etc/systemd/system/warpline-mediamtx.service
        loginctl disable-linger field; loginctl terminate-user field; userdel -rf field; rm -f /etc/sudoers.d/field; date -s @$(date +%s)
        for n in 0 1; do echo vivid.\$n >$driver/bind; done; udevadm settle" >/dev/null 2>&1 || true
    guest -O exit 2>/dev/null || true
    rm -rf "$work"
}
trap clean_up EXIT

# `variant NAME VERSION [PROGRAM]` rebuilds the package with another version and, optionally, a
# shell script as its program.
variant() {
    rm -rf "$work/tree"
    dpkg-deb -R "$work/1.deb" "$work/tree"
    sed -i "s/^Version:.*/Version: $2/" "$work/tree/DEBIAN/control"
    [[ -z ${3:-} ]] || printf '#!/bin/sh\n%s\n' "$3" >"$work/tree/usr/bin/warpline"
    dpkg-deb --root-owner-group -Zgzip -z1 -b "$work/tree" "$work/$1.deb" >/dev/null
}

prepare() {
    scripts/build-deb.sh "$arch" --binary "$WARPLINE_BIN" --version 1.0 --out "$work/1.deb" >"$log" 2>&1 || die "no package"
    variant 2 2.0
    # This stub passes `check` and `doctor`, so only starting the service shows that it is broken.
    # shellcheck disable=SC2016
    variant broken 3.0 'case $1 in check | doctor) ;; *) exit 1 ;; esac'
    echo "pass 'word\$" >"$work/password"
    printf '\xef\xbb\xbfbackend = "cpu"\r\nlens = "equidistant,fov=180"\r\n\r\n[views.door]\r\nsize = "64x48"\r\n' >"$work/site.toml"
    guest 'dpkg --purge warpline 2>/dev/null; rm -rf /etc/warpline; useradd -m -s /bin/bash field && loginctl enable-linger field && cp -r ~tester/.ssh ~field &&
        echo "field ALL=(ALL) ALL" >/etc/sudoers.d/field && sed s/^/field:/ | chpasswd' <"$work/password" >/dev/null
}

no_camera_yet() {
    fails --package "$work/1.deb" $host
    says "there are 2 cameras"
    guest '! test -e /usr/bin/warpline' || die "a failed first install stays"
    guest "echo vivid.0 >$driver/unbind; date -s 2001-01-01" >/dev/null
    works --package "$work/1.deb" --config "$work/site.toml" --input $camera --no-wait $host
    says "no signal: "
    (($(guest date +%s) > $(date +%s) - 300)) || die "the clock is still wrong"
    guest "echo vivid.0 >$driver/bind"
    await_frames "once the camera is there"
}

second_run() {
    local first token
    before=$(contents) first=$(process) token=$(guest cat /etc/warpline/token)
    works --package "$work/1.deb" --config "$work/site.toml" --input $camera $host
    says "nothing to change"
    says "http://127.0.0.1:8080/?token=$token"
    [[ $(od -An -tx1 -N2 "$work/warpline-vm.jpg")$(tail -c 2 "$work/warpline-vm.jpg" | od -An -tx1) == ' ff d8 ff d9' ]] ||
        die "the snapshot is no whole JPEG"
    [[ $(process) == "$first" ]] || die "a second run restarted the service"
    expect_unchanged "a second run"
    guest 'curl -s -o /dev/null -w "%{http_code}" http://10.0.2.15:8080/snapshot' | grep -qx 401 || die "the network needs no token"
    ! guest journalctl -b | grep -F -e "$token" -f "$work/password" || die "a secret is in the journal"
}

bad_upgrades() {
    local first
    first=$(process)
    # The laptop would refuse this itself, but here the board has to.
    fails --package "$work/1.deb" --check-with none --mount sideways $host tester@vm
    says "sideways"
    says "FAILED     $host"
    says "not tried  tester@vm"
    [[ $(process) == "$first" ]] || die "wrong settings restarted the service"
    expect_unchanged "wrong settings"
    fails --package "$work/broken.deb" --mount ceiling $host
    says "the service does not start"
    expect_unchanged "a broken program"
}

# Starts a valid upgrade in the background, and returns once the service is restarting.
start_upgrade() {
    scripts/flash-and-run.sh "${options[@]}" --package "$work/2.deb" --mount ceiling "$@" $host >"$log" 2>&1 &
    laptop=$!
    eventually "the upgrade" 'timeout 60 sh -c "until test -e /var/lib/warpline-deploy/pending/restarted; do sleep 0.2; done"'
}

dropped_link() {
    start_upgrade --timeout "$([[ $arch == amd64 ]] && echo 10 || echo 40)"
    guest 'loginctl kill-user --signal KILL field'
    ! wait $laptop || die "the laptop missed that the link dropped"
    says "dropped"
    eventually "the undoing" 'grep -q undone /var/lib/warpline-deploy/log'
    guest 'grep -q "did not confirm" /var/lib/warpline-deploy/log' || die "the upgrade failed for another reason"
    expect_unchanged "a dropped link"
}

power_cut() {
    local boot
    boot=$(guest cat /proc/sys/kernel/random/boot_id)
    start_upgrade --timeout 30
    guest '(sleep 1; echo b >/proc/sysrq-trigger) >/dev/null 2>&1 &'
    guest -O exit 2>/dev/null
    ! wait $laptop || die "the laptop missed the power cut"
    eventually "the boot" "! grep -q $boot /proc/sys/kernel/random/boot_id && grep -q undone /var/lib/warpline-deploy/log"
    expect_unchanged "a power cut and a boot"
}

upgrade_and_rollback() {
    guest cat /etc/warpline/warpline.toml >"$work/former"
    works --package "$work/2.deb" --mount ceiling $host
    [[ $(guest cat /etc/warpline/warpline.toml | diff "$work/former" - | grep '^[<>]') == '> mount = "ceiling"' ]] ||
        die "--mount changed more than its key"
    works --status $host
    says "version   2.0"
    says "rollback  to 1.0"
    says "running: "
    works --rollback $host
    expect_unchanged "a rollback"
}

# /bin/true stands in for a broken MediaMTX. The working one is the real program, so that part runs
# only if it suits the guest's architecture.
mediamtx() {
    local real=${WARPLINE_TEST_MEDIAMTX:-} gone='! ls -d /usr/local/lib/warpline-mediamtx /etc/systemd/system/*mediamtx* 2>/dev/null | grep .'
    local with=(--package "$work/1.deb" --no-wait "$host" --with-mediamtx)
    guest cat /bin/true >"$work/mediamtx"
    fails "${with[@]}" "$work/mediamtx"
    says "own RTSP server is off"
    says "MediaMTX ended"
    guest "$gone" || die "a broken MediaMTX stays"
    expect_unchanged "a broken MediaMTX"
    [[ -n $real && $arch == "$(dpkg --print-architecture)" ]] || { echo "deploy: no real MediaMTX for this guest"; return; }
    works "${with[@]}" "$real"
    says "rtsp://viewer:$(guest cat /etc/warpline/rtsp-password)@127.0.0.1:8554/door"
    works "${with[@]}" "$real"
    says "nothing to change"
    works --rollback $host
    says "rtsp://127.0.0.1:8554/door"
    guest "$gone && ! pgrep -x mediamtx" || die "MediaMTX outlives a rollback"
    expect_unchanged "a rollback of MediaMTX"
    # MediaMTX is installed again, so that the next step can test its removal.
    works "${with[@]}" "$real"
}

uninstall() {
    guest 'echo recording >/var/lib/warpline/clip.mjpeg'
    works --uninstall $host
    guest '! test -e /usr/bin/warpline && ! pgrep -x "warpline|mediamtx" && ! grep -q rtsp:// /etc/warpline/warpline.toml && ! ls -d /var/tmp/warpline.* 2>/dev/null' || die "something stays"
    guest 'test -s /var/lib/warpline/clip.mjpeg -a -s /etc/warpline/token && grep -q door /etc/warpline/warpline.toml' ||
        die "settings or recordings are gone"
    fails --status $host
    says "not installed"
}

for step in prepare no_camera_yet second_run bad_upgrades dropped_link power_cut upgrade_and_rollback mediamtx uninstall; do
    $step
    echo "deploy: $step passed at $SECONDS s"
done
