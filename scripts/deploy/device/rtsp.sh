# shellcheck shell=bash disable=SC2154
# Installs and checks the MediaMTX RTSP server on the device. One folder holds its program, settings
# and unit, so a copy of that folder is a full backup.

mediamtx=/usr/local/lib/warpline-mediamtx mediamtx_unit=warpline-mediamtx.service units=/etc/systemd/system

rtsp_password() { plain_text "$etc/rtsp-password" | tr -d '[:space:]'; }
# Succeeds if MediaMTX is installed and warpline is set to publish its views to it.
publishes() { [[ -d $mediamtx && -s $etc/rtsp-password ]] && has_rtsp_output "$etc/warpline.toml"; }

# `stage_mediamtx DIR` fills DIR with what MediaMTX's folder should hold. It does not create DIR if
# MediaMTX is neither installed nor requested.
stage_mediamtx() {
    [[ ! -d $mediamtx ]] || cp -a "$mediamtx" "$1"
    if [[ -n $with_mediamtx ]]; then
        install -d -m 755 "$1"
        install -m 755 "$here/mediamtx" "$1"
        install -m 644 "$here/$mediamtx_unit" "$1"
        "$1/mediamtx" --version >/dev/null || die "this MediaMTX does not run here; use a release from its makers"
    fi
    [[ ! -d $1 || ! -s $etc/rtsp-password ]] || mediamtx_config "$(rtsp_password)" >"$1/mediamtx.yml"
}

# `mediamtx_matches DIR` succeeds if the installed MediaMTX equals DIR. A missing DIR stands for no
# MediaMTX.
mediamtx_matches() {
    if [[ -d $1 ]]; then
        diff -rq "$1" "$mediamtx" >/dev/null 2>&1 && cmp -s "$1/$mediamtx_unit" "$units/$mediamtx_unit"
    else
        [[ ! -e $mediamtx && ! -e $units/$mediamtx_unit ]]
    fi
}

# `put_mediamtx DIR [--no-block]` installs and starts the MediaMTX in DIR, or removes MediaMTX if
# DIR does not exist.
put_mediamtx() {
    ! mediamtx_matches "$1" || return 0
    systemctl --quiet "${@:2}" disable --now "$mediamtx_unit" 2>/dev/null || true
    rm -rf "$mediamtx" "${units:?}/$mediamtx_unit"
    if [[ -d $1 ]]; then
        mkdir -p "${mediamtx%/*}"
        cp -a "$1" "$mediamtx"
        cp "$1/$mediamtx_unit" "$units"
    fi
    systemctl daemon-reload
    [[ -d $1 ]] || return 0
    systemctl --quiet enable "$mediamtx_unit"
    systemctl "${@:2}" restart "$mediamtx_unit" || say "MediaMTX does not start"
}

# Prints the views' names. It asks the service instead of the settings, because views may have been
# added through the API.
view_names() {
    list_views | grep -o '"name": *"[A-Za-z0-9_-]*"' | cut -d '"' -f 4
}

# `rtsp_status VIEW` prints the RTSP status code that a client with the password gets for the view.
rtsp_status() (
    exec 3<>/dev/tcp/127.0.0.1/8554 || exit
    printf 'DESCRIBE rtsp://127.0.0.1:8554/%s RTSP/1.0\r\nCSeq: 1\r\nAuthorization: Basic %s\r\n\r\n' \
        "$1" "$(printf %s "$rtsp_user:$(rtsp_password)" | base64 -w 0)" >&3
    read -r -t 10 -u 3 _ code _ && echo "$code"
)

# Waits until MediaMTX serves every view. With --no-wait there may be no camera and so no stream,
# and 404 is accepted.
await_rtsp() {
    local view views code pid polls=0
    publishes || return 0
    pid=$(property "$mediamtx_unit" MainPID)
    views=$(view_names) || die "the service does not list its views"
    for view in $views; do
        until code=$(rtsp_status "$view" 2>/dev/null) && [[ $code == 200 || (-n $no_wait && $code == 404) ]]; do
            check_mediamtx_alive "$pid"
            ((++polls <= timeout)) || service_failed "MediaMTX has no stream of $view after $timeout s (${code:-no answer})"
            sleep 1
        done
    done
    # The answers may have come from another server on the same port, in which case ours is about to
    # exit.
    sleep 2
    check_mediamtx_alive "$pid"
    say "MediaMTX is running"
}

check_mediamtx_alive() {
    [[ $1 != 0 && $(property "$mediamtx_unit" MainPID) == "$1" ]] ||
        service_failed "MediaMTX ended; it must be 1.11 or newer, and port 8554 must be free" "$mediamtx_unit"
}

# Prints "mediamtx ADDRESS PORT VIEW USER:PASSWORD" for each view. Call find_server first.
print_mediamtx_streams() {
    local view
    publishes || return 0
    for view in $(view_names 2>/dev/null); do echo "mediamtx 0.0.0.0 $rtsp_port $view $rtsp_user:$(url_encode "$(rtsp_password)")"; done
}
