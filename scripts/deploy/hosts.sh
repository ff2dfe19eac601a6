# shellcheck shell=bash disable=SC2154
# The laptop's side of a set-up over ssh. The scripts that run on the device are in device/.
# shellcheck source=scripts/deploy/link.sh
source "$repo/scripts/deploy/link.sh"

checksum() { if have sha256sum; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1; }

# Prints what a real run would do on $host, for --dry-run.
print_plan() {
    local key
    echo "$host: would log in once over ssh, use sudo, and"
    case $action in
        status) echo "  report the version, the service's state and the URL"; return ;;
        uninstall) echo "  stop the service and remove the package and MediaMTX, but not settings or recordings"; return ;;
        rollback) echo "  put back the version and settings from before the last change" ;;
        install)
            echo "  check the architecture, glibc and free disk, and set the clock if it is badly wrong"
            echo "  copy, verify and install ${package:-a package built from this checkout}, unless it is there already"
            for key in config calibration token_file input lens mount layout listen rtsp_listen; do
                # The sed hides any password in a camera's URL or in a GStreamer pipeline.
                [[ -z ${!key} ]] || echo "  take --${key//_/-} ${!key}" | sed -E 's,(://).*@,\1***@,; s/(gst:|\?).*/\1***/'
            done
            [[ -z $with_mediamtx ]] || echo "  install MediaMTX from $with_mediamtx, and serve each view on port 8554 behind a password"
            echo "  keep the other settings; where there is none, pick the sole camera, listen on 0.0.0.0:8080 and make a token"
            [[ -n $with_mediamtx$rtsp_listen ]] || echo "  serve RTSP on port $rtsp_port, if this is a new deployment"
            ;;
    esac
    echo "  run check and doctor as the user warpline, and restart the service if anything changed"
    [[ -n $no_wait ]] || echo "  wait up to $timeout s for frames, and save $(snapshot_path)"
    echo "  undo it all if a step fails or the link drops"
}

snapshot_path() { local name=${host##*@}; echo "$snapshots/warpline-${name//:/-}.jpg"; }

# `pack ARCH CACHED_CHECKSUM` builds request.tar from the device's scripts, the options and the
# files that they name. It leaves out the package if the device has cached the same one.
pack() {
    local folder=$work/request key file
    rm -rf "$folder"
    # tar preserves this mode, which hides the tokens from the device's other users.
    mkdir -m 700 "$folder" "$folder"/{config,calibration}
    cp "$repo"/scripts/deploy/device/* "$repo"/scripts/deploy/{settings,rtsp-listen,mediamtx}.sh "$folder"
    if [[ -n $with_mediamtx ]]; then
        [[ $(program_arch "$work/mediamtx") == "$1" ]] ||
            die "$with_mediamtx is for $(program_arch "$work/mediamtx"), and $host needs MediaMTX's linux_$1 release"
        cp "$work/mediamtx" "$folder"
    fi
    if [[ $action == install ]]; then
        file=$(package_path "$1")
        [[ $(checksum <"$file") == "$2" ]] || cp "$file" "$folder/package.deb"
    fi
    [[ -z $config ]] || copy_config "$folder/config"
    [[ -z $calibration ]] || cat "$calibration" >"$folder/calibration/${calibration##*/}"
    [[ -z $token_file ]] || cp "$work/token" "$folder/token"
    for key in action config calibration token_file input lens mount layout listen rtsp_listen with_mediamtx no_wait timeout; do
        printf '%s=%q\n' "$key" "${!key}"
    done >"$folder/request"
    # Without COPYFILE_DISABLE, the tar of macOS adds a file of attributes for each file.
    COPYFILE_DISABLE=1 tar -cf "$work/request.tar" -C "$folder" .
}

# `send FREE_KIB` copies request.tar to the device, verifies and unpacks it, and sets $upload to its
# folder.
send() {
    local size=$(($(wc -c <"$work/request.tar") / 1024))
    (($1 > 2 * size)) || die "$host has $1 KiB free in /var/tmp, and the copy needs $((2 * size)); free some"
    # The remote command deletes a copy that is incomplete.
    upload=$(remote "sh -c 'd=\$(mktemp -d /var/tmp/warpline.XXXXXX) && cd \$d && cat >request.tar &&
        echo \"$(checksum <"$work/request.tar")  request.tar\" | sha256sum -c --status &&
        tar --no-same-owner --warning=no-unknown-keyword -xmf request.tar &&
        rm request.tar && echo \$d || { rm -rf \$d; exit 1; }'" <"$work/request.tar" | tail -n 1) ||
        die "the copy to $host did not arrive whole; nothing has changed there"
}

# `on_device SCRIPT ARGUMENT...` runs a script as root on the device. Status 255 means that ssh
# itself failed.
on_device() {
    local code=0
    as_admin "bash $*" || code=$?
    ((code != 255)) ||
        die "the link to $host dropped; the device undoes an unconfirmed change by itself, and --status tells how it went"
    return "$code"
}

# `url_host ADDRESS` prints the host by which this machine reaches an address that the device
# listens on.
url_host() {
    local name=${1//[][]/}
    [[ $name != 0.0.0.0 && $name != :: ]] || name=$(host_address)
    if [[ $name == *:* ]]; then echo "[$name]"; else echo "$name"; fi
}

# Turns the device's report into URLs. The report is a line "ADDRESS PORT TOKEN", and then a line
# "SERVER ADDRESS PORT PATH [LOGIN]" for each RTSP stream.
print_url() {
    local address port token web server path login own=''
    read -r address port token <<<"$1"
    case $address in
        '') return ;;
        127.* | ::1) say "it listens on loopback only, so first: ssh -L $port:localhost:$port $host" ;;
    esac
    web=http://$(url_host "$address"):$port
    echo "$web/${token:+?token=$token}"
    while read -r server address port path login; do
        [[ $server == warpline || $server == mediamtx ]] || continue
        [[ $server != warpline ]] || own=1
        echo "rtsp://${login:+$login@}$(url_host "$address"):$port/$path"
    done <<<"$1"
    [[ -n $own ]] || return 0
    echo "$web/onvif/device_service"
    [[ -n $token ]] || return 0
    say "a recorder logs in to RTSP and ONVIF with any user name, and the token as the password"
    # Each escape in the URL stands for one character.
    token=${token//\%??/x}
    ((${#token} <= 16)) ||
        say "if it takes at most 16 characters, run \`openssl rand -base64 12 | tr +/ Xx >token\`, and then this again with --token-file token"
}

# Carries out the action on $host, over one ssh connection.
deploy_host() {
    local facts uid arch free cached_checksum endpoints job
    trap close_link EXIT
    open_link
    # shellcheck disable=SC2016
    facts=$(remote 'sh -c '\''test -d /run/systemd/system && a=$(dpkg --print-architecture) &&
        echo $(id -u) $a $(df -Pk /var/tmp | awk "END { print \$4 }") \
            $(sha256sum 2>/dev/null /var/cache/warpline-deploy/last.deb)'\' </dev/null | tail -n 1) ||
        die "$host does not answer as a system with dpkg and systemd"
    read -r uid arch free cached_checksum _ <<<"$facts"
    [[ $arch == arm64 || $arch == amd64 ]] || die "$host is $arch, and warpline runs on arm64 and amd64"
    gain_root "$uid"
    pack "$arch" "$cached_checksum"
    send "$free"
    case $action in
        uninstall) on_device "$upload/main.sh" uninstall ;;
        status)
            endpoints=$(on_device "$upload/main.sh" status) || { print_url "$endpoints"; exit 1; }
            print_url "$endpoints"
            ;;
        *)
            job=$(on_device "$upload/main.sh" start "$(date +%s)")
            if [[ -z $no_wait ]]; then
                on_device "$job/main.sh" snapshot >"$work/snapshot"
                cp "$work/snapshot" "$(snapshot_path)"
            fi
            endpoints=$(on_device "$job/main.sh" confirm)
            [[ -n $no_wait ]] || say "saved $(snapshot_path)"
            print_url "$endpoints"
            ;;
    esac
}

# Carries out the action on each host in turn. After a failure it skips the remaining hosts, except
# for --status.
deploy_hosts() {
    local host summary='' failed=''
    # Local files are checked before any device is contacted.
    [[ -z $package ]] || package_path any >/dev/null
    [[ -z $with_mediamtx ]] || unpack_mediamtx "$work/mediamtx"
    [[ -z $config ]] || { mkdir "$work/trial" && copy_config "$work/trial"; }
    [[ -z $token_file ]] || cat "$token_file" >"$work/token"
    [[ -z $token_file ]] || grep -q '[[:graph:]]' "$work/token" || die "$token_file holds no token"
    [[ -n $no_wait || $action == status || $action == uninstall || -w $snapshots ]] ||
        die "the snapshot cannot be saved in $snapshots; name another folder with --snapshots"
    for host in "${hosts[@]}"; do
        if [[ -n $dry_run ]]; then
            print_plan
        elif [[ -n $failed && $action != status ]]; then
            summary+="  not tried  $host"$'\n'
        else
            say "$action: $host"
            # The subshell must not be used as a condition, because that would disable `set -e`
            # inside it.
            set +e
            (set -e; deploy_host)
            # shellcheck disable=SC2181
            if (($? == 0)); then summary+="  ok         $host"$'\n'; else summary+="  FAILED     $host"$'\n' failed=1; fi
            set -e
        fi
    done
    if ((${#hosts[@]} > 1)) || [[ -n $failed ]]; then printf %s "$summary" >&2; fi
    [[ -z $failed ]]
}
