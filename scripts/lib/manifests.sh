# shellcheck shell=bash disable=SC2154
# What the suites `manifests` and `container` share. Needs tools.sh and toolchain.sh.

need_compose() { need_conda_program docker-compose 5.5.1; }

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

# `within SECONDS WHAT COMMAND...` repeats the command until it succeeds, and ends the suite if it never does.
within() {
    local deadline=$((SECONDS + $1)) said
    until said=$("${@:3}" 2>&1); do
        ((SECONDS < deadline)) || die "$2 did not come within $1 s: $said"
        sleep 0.5
    done
}

# `refuses WORDS COMMAND...` ends the suite unless the command fails and prints these words.
refuses() {
    local said
    ! said=$("${@:2}" 2>&1) || die "this should have failed: ${*:2}"
    expect_words "the failure of ${*:2}" "$said" "$1"
}

# `copy_manifests FOLDER INPUT` copies the Compose and Kubernetes files, and adds their secrets as the guide says to.
copy_manifests() {
    local camera
    cp -r packaging/compose packaging/kubernetes "$1"
    mkdir -p "$1/compose/secrets"
    echo steering | tee "$1/compose/secrets/token" >"$1/kubernetes/token"
    echo watching | tee "$1/kubernetes/prometheus/watch-token" >"$1/kubernetes/watch-token"
    sed "s|^input = .*|input = \"$2\"|" packaging/compose/hall.toml >"$1/compose/secrets/hall.toml"
    for camera in "$1"/kubernetes/cameras/*/; do echo "$2" >"$camera/input"; done
}

# Prints each RTSP URL in Frigate's settings, and each ONVIF endpoint as HOST:PORT/CAMERA.
frigate_addresses() {
    awk '/path:/ { print $NF } /^  [a-z]+:$/ { camera = $1 } / host:/ { host = $2 } / port:/ { print host ":" $2 "/" camera }' \
        packaging/compose/frigate/config.yml | sed 's/{FRIGATE_WARPLINE_TOKEN}/steering/; s/:$//'
}
