# shellcheck shell=bash

# Drives ONVIF with the library of Frigate and Home Assistant. Discovery uses multicast, so it is tested only where
# the suite can have a network namespace of its own.
suite_onvif() {
    local folder isolated=()
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { cannot_run "it needs Python 3.11"; return; }
    folder=$(need_wheel onvif-zeep-async 4.3.0) || { cannot_run "onvif-zeep-async cannot be fetched"; return; }
    need_packages ffmpeg iproute2 || true
    have ffprobe || cannot_run "playing the profiles, which needs ffmpeg"
    # Debian keeps `ip` where only root's PATH looks.
    PATH=$PATH:/usr/sbin
    if unshare -rn ip link add lan type veth 2>/dev/null; then
        isolated=(unshare -rn sh -c 'ip link set lo up && exec "$@"' sh)
    else
        skip "discovery; there are no network namespaces"
    fi
    # This builds the binary with the same settings as the `rust` suite.
    cargo test --locked --test layers --no-run
    PYTHONPATH=$folder PYTHONDONTWRITEBYTECODE=1 WARPLINE_TEST_ISOLATED=${isolated:+yes} \
        WARPLINE_BIN=${CARGO_TARGET_DIR:-target}/debug/warpline \
        "${isolated[@]}" python3 -m unittest discover --start-directory tests/recorder --top-level-directory .
}
