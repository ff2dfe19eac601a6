# shellcheck shell=bash disable=SC2154
# Queries and checks the installed program and the running service.

# `property UNIT NAME` prints one of a systemd unit's properties.
property() { systemctl show --value -p "$2" "$1"; }

# `as_service CAMERA ARGUMENT...` runs warpline through systemd, with the user, groups and environment
# variables of a camera's unit. The plain service's camera is `warpline`.
as_service() {
    local variables=$etc/$1.env copy=/usr/lib/warpline/copy-variables
    # An older package has no copy-variables script, and its units read the file directly.
    [[ ! -x $copy ]] || { $copy "$variables" "$here/variables" 2>&1 && variables=$here/variables/$1.env; } || return
    systemd-run --quiet --collect --wait --pipe -p User=warpline -p "EnvironmentFile=-$variables" \
        -p WorkingDirectory=/var/lib/warpline -p RuntimeMaxSec=600 \
        -E "WARPLINE_CONFIG=$etc/$1.toml" -E CUDA_CACHE_DISABLE=1 /usr/bin/warpline "${@:2}" </dev/null 2>&1
}

# Prints the names of the further cameras whose units run.
running_instances() {
    systemctl list-units --plain --no-legend --full --state=active 'warpline@*.service' | sed -n 's/^ *warpline@\([^ ]*\)\.service .*/\1/p'
}

# Prints the input for the only connected camera, and fails if the choice is not clear. It overrides
# the default in settings.sh.
pick_input() {
    local listing inputs
    listing=$(warpline cameras --json) || die "the package's program does not run here"
    mapfile -t inputs < <(sed -n 's/^ *"input": "\(.*\)",\?$/\1/p' <<<"$listing")
    if ((${#inputs[@]} == 1)); then
        say "the camera is ${inputs[0]}"
        echo "${inputs[0]}"
    elif ((${#inputs[@]} > 1)); then
        die "there are ${#inputs[@]} cameras, so choose one:$(printf '\n    --input %s' "${inputs[@]}")"
    elif [[ $listing == *'"problem": "'* ]]; then
        sed -n 's/^ *"problem": "\(.*\)",\?$/  \1/p' <<<"$listing" >&2
        die "no camera can be picked, so name one with --input; a CSI camera is csi://0"
    else
        [[ -n $no_wait ]] || die "no camera is connected; connect one, name it with --input, or pass --no-wait"
        say "no camera is connected yet, so the input is /dev/video0"
        echo /dev/video0
    fi
}

# Runs `warpline check` and `warpline doctor`, and fails if the service could not work.
run_checks() {
    local output camera
    output=$(as_service warpline check) || die "warpline check failed: $output"
    # A new package restarts the further cameras too, so it must accept their settings as well.
    for camera in $([[ $changed != package ]] || running_instances); do
        output=$(as_service "$camera" check) ||
            die "warpline@$camera would not start again; mend its settings, or stop that unit first: $output"
    done
    say "check: the settings are valid"
    if output=$(as_service warpline doctor); then
        say "doctor: no failure"
        grep -i -A1 '^ *warn' <<<"$output" | sed '/^--$/d; /^ *ok /d; s/^/    /' >&2 || true
    else
        printf '%s\n' "$output" >&2
        [[ $(setting "$etc" backend) == cpu ]] || die "warpline doctor found a failure"
        say "going on, since the settings ask for the CPU"
    fi
}

# Sets $address, $port and $token from the service's settings.
find_server() {
    local file
    read -r address port <<<"$(split_address "$(setting "$etc" listen)" 8080)"
    address=${address//[][]/}
    token=$(setting "$etc" token) file=$(setting "$etc" token_file)
    [[ -z $file ]] || token=$(cd "$etc" && plain_text "$file" | tr -d '[:space:]')
}

url_encode() {
    local i letter
    for ((i = 0; i < ${#1}; i++)); do
        letter=${1:i:1}
        if [[ $letter == [A-Za-z0-9._~-] ]]; then printf %s "$letter"; else printf %%%02X "'$letter"; fi
    done
}

# Prints "warpline ADDRESS PORT PATH" for each stream of the service's own RTSP server. The service
# runs on if that port is busy, and then lists no stream. Call find_server first.
print_own_streams() {
    local place views
    place=$(split_address "$(setting "$etc" rtsp_listen)" "$rtsp_port")
    [[ -n $place ]] && views=$(list_views 2>/dev/null) || return 0
    grep -oE '"rtsp(_sub)?": *"rtsp://[^"]*' <<<"$views" | sed "s,.*://[^/]*/,warpline $place ," ||
        say "warning: RTSP is not served, as a rule because port ${place#* } is busy; choose another with --rtsp-listen"
}

# Prints "ADDRESS PORT TOKEN" and then the RTSP lines, which the laptop turns into URLs.
print_endpoints() {
    find_server
    [[ -n $address ]] || return 0
    echo "$address $port $(url_encode "$token")"
    print_own_streams
    print_mediamtx_streams
}

# `fetch PATH FILE` saves the body of a GET in FILE, and prints the headers in lower case. It uses
# bash's sockets, because JetPack may have no curl.
fetch() (
    exec 3<>"/dev/tcp/${address/#0.0.0.0/127.0.0.1}/$port" || exit
    printf 'GET %s HTTP/1.0\r\nHost: localhost\r\n%s\r\n' "$1" "${token:+Authorization: Bearer $token$'\r\n'}" >&3
    while IFS= read -r -t "$timeout" -u 3 line && [[ $line != $'\r' ]]; do echo "${line,,}"; done
    timeout "$timeout" cat <&3 >"$2"
)

# Prints the views as JSON. It writes no file, because the job's folder is gone once a change is
# confirmed.
list_views() { fetch /api/views /dev/fd/4 4>&1 >/dev/null; }

# Succeeds if the service serves a live snapshot or, with --no-wait, if it answers at all.
serves() {
    local headers
    if [[ -n $no_wait ]]; then
        [[ $(fetch /state "$here/state") == 'http/1.'?' 200'* ]]
    else
        [[ $(property warpline StatusText) == 'running: '* ]] && headers=$(fetch /snapshot "$here/snapshot.jpg") &&
            [[ $headers == 'http/1.'?' 200'*image/jpeg* && $headers != *'x-ustreamer-online: false'* ]]
    fi
}

# Waits until the service serves three polls in a row, which catches one that dies just after
# starting. The timeout counts polls, because the clock may jump.
await_service() {
    local pid trouble polls=0 good=0
    find_server
    pid=$(property warpline MainPID)
    [[ -n $no_wait ]] || say "waiting for frames"
    while :; do
        [[ $pid != 0 && $(property warpline MainPID) == "$pid" ]] || service_failed "the service ended"
        if serves 2>/dev/null; then good=$((good + 1)); else good=0; fi
        ((good < 3)) || break
        if ((good == 0 && ++polls > timeout)); then
            trouble=$(property warpline StatusText)
            [[ -z $no_wait && $trouble != 'running: '* ]] || service_failed "the service does not answer on port $port"
            service_failed "no frames in $timeout s ($trouble); --no-wait accepts a unit with no camera yet"
        fi
        sleep 1
    done
    say "$(property warpline StatusText)"
}

# `service_failed MESSAGE [UNIT]` shows the end of the unit's journal, and exits with the message.
service_failed() {
    journalctl -q -u "${2:-warpline}" -n 8 -o cat --no-pager | sed 's/^/    /' >&2 || true
    die "$1"
}
