#!/usr/bin/env bash
# Tests that scripts/flash-and-run.sh leaves a new device ready for a recorder: it picks the sole
# camera, and ffmpeg plays a view over RTSP with the token.
set -euo pipefail
cd "$(dirname "$0")/../../.."
work=$(mktemp -d)
log=$work/log

guest() { tests/vm/vm.sh ssh -o ControlMaster=auto -o ControlPath="$work/root" -o ControlPersist=120 "$@"; }
die() { echo "new-device: $*" >&2; tail -n 40 "$log" >&2; guest journalctl -q --no-pager -n 25 -u warpline >&2; exit 1; }
says() { grep -qF -- "$1" "$log" || die "nothing says \`$1\`"; }

clean_up() {
    guest 'mv /dev/hidden1 /dev/video1; dpkg --purge warpline; rm -rf /var/{lib,cache}/warpline{,-deploy}' >/dev/null 2>&1 || true
    guest -O exit 2>/dev/null || true
    rm -rf "$work"
}
trap clean_up EXIT

scripts/build-deb.sh "$(<"$VM_DIR/arch")" --binary "$WARPLINE_BIN" --out "$work/new.deb" >"$log" 2>&1 || die "no package"
printf '%s\n' 'backend = "cpu"' 'lens = "equidistant,fov=180"' '[views.door]' 'size = "64x48"' >"$work/site.toml"
guest 'dpkg --purge warpline 2>/dev/null; udevadm settle; mv /dev/video1 /dev/hidden1' >/dev/null
scripts/flash-and-run.sh --ssh-config "$VM_DIR/ssh_config" --package "$work/new.deb" --config "$work/site.toml" --no-wait root@vm >"$log" 2>&1 ||
    die "a sole camera is not picked"
guest 'grep -q "^input = \"/dev/v" /etc/warpline/warpline.toml' || die "the camera is not in the settings"
says rtsp://127.0.0.1:8554/door
says http://127.0.0.1:8080/onvif/device_service

# The guest has no encoder, so the simulated Xavier encodes, from frames that are small enough for an
# emulated processor.
tests/vm/xavier.sh
printf '%s\n' LD_LIBRARY_PATH=/opt/test/xavier WARPLINE_BACKEND=cuda WARPLINE_ENCODER=cuda WARPLINE_INPUT=/dev/video0,size=320x180,fps=5 |
    guest 'cat >/etc/warpline/warpline.env && systemctl restart warpline &&
        timeout 180 sh -c "until systemctl show -p StatusText warpline | grep -q =running:; do sleep 1; done"' || die "no frames"

# The tunnel ends at the guest's network address, as a recorder's connection does.
place=127.0.0.1:$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
guest -O forward -L "$place:10.0.2.15:8554"
# `read_as LOGIN` reads three frames of the view, and prints their total size in bytes.
read_as() {
    timeout 180 ffmpeg -v error -nostdin -rtsp_transport tcp -probesize 32 -i "rtsp://$1$place/door" -frames:v 3 -pix_fmt gray \
        -f rawvideo - 2>"$log" | wc -c
}
[[ $(read_as "recorder:$(guest cat /etc/warpline/token)@") == $((3 * 64 * 48)) ]] || die "the token gets no pictures"
! read_as '' >/dev/null || die "the network needs no token"
says 401
# 0E76 is WS-Discovery's port, 3702.
guest 'grep -q ":0E76 " /proc/net/udp' || die "the unit keeps the service from answering discovery"
