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
        rollback) echo "  put back the version and settings from before the last change, $(if [[ -n $force ]]; then echo even if; else echo unless; fi) that loses privacy masks" ;;
        install)
            echo "  check the architecture, glibc and free disk, and set the clock if it is badly wrong"
            echo "  copy, verify and install ${package:-a package built from this checkout}, unless it is there already"
            [[ -z $config ]] || echo "  take --config $config_name"
            [[ -z $token_file ]] || echo "  take the token of --token-file"
            for key in calibration input lens mount layout listen rtsp_listen; do
                [[ -z ${!key} ]] || echo "  take --${key//_/-} ${!key}" | hide_secrets
            done
            list_site_files | sed 's/^/  /'
            [[ -z $with_mediamtx ]] || echo "  install MediaMTX from $with_mediamtx, and serve each view on port 8554 behind a password"
            [[ -n $config ]] || echo "  keep the other settings"
            echo "  where there is no setting, pick the sole camera, listen on 0.0.0.0:8080 and make a token"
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
    mkdir -m 700 "$folder"
    cp "$repo"/scripts/deploy/device/* "$repo"/scripts/deploy/{settings,rtsp-listen,mediamtx}.sh "$repo"/systemd/{masks,toml-values}.sh "$folder"
    if [[ -n $with_mediamtx ]]; then
        [[ $(program_arch "$work/mediamtx") == "$1" ]] ||
            die "$with_mediamtx is for $(program_arch "$work/mediamtx"), and $host needs MediaMTX's linux_$1 release"
        cp "$work/mediamtx" "$folder"
    fi
    if [[ $action == install ]]; then
        file=$(package_path "$1")
        [[ $(checksum <"$file") == "$2" ]] || cp "$file" "$folder/package.deb"
        cp -R "$site_files" "$folder/files"
    fi
    [[ -z $config ]] || cp "$config" "$folder/warpline.toml"
    [[ -z $token_file ]] || cp "$token_file" "$folder/token"
    for key in action config calibration token_file input lens mount layout listen rtsp_listen with_mediamtx no_wait timeout force; do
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

# `explain_login TOKEN` says how a recorder logs in with the token, which is encoded for a URL.
explain_login() {
    # Each escape in the URL stands for one character.
    local token=${1//\%??/x}
    say "a recorder logs in to RTSP and ONVIF with any user name, and the token as the password"
    ((${#token} <= 16)) ||
        say "if it takes at most 16 characters, run \`openssl rand -base64 12 | tr +/ Xx >token\`, and then this again with --token-file token"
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
    [[ $1 != *$'\nwarpline '* ]] || own=1
    [[ -z $own || -z $token ]] || explain_login "$token"
    web=http://$(url_host "$address"):$port
    echo "$web/${token:+?token=$token}"
    while read -r server address port path login; do
        [[ $server == warpline || $server == mediamtx ]] || continue
        echo "rtsp://${login:+$login@}$(url_host "$address"):$port/$path"
    done <<<"$1"
    [[ -z $own ]] || echo "$web/onvif/device_service"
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

# Checks an install before any device is contacted, by staging it as a new device would.
check_install() {
    local trial=$work/trial
    inspect_package
    if [[ -n $with_mediamtx ]]; then
        unpack_mediamtx "$work/mediamtx"
        [[ -z $package || $(program_arch "$work/mediamtx") == "$package_arch" ]] ||
            die "$with_mediamtx is for $(program_arch "$work/mediamtx"), and the package is for $package_arch; use MediaMTX's linux_$package_arch release"
    fi
    gather_files
    # The device prints the same remarks itself, so only a refusal is shown here.
    (stage_settings "$trial"; [[ -z $with_mediamtx ]] || stage_rtsp "$trial") 2>"$work/remarks" || { cat "$work/remarks" >&2; exit 1; }
    check_settings "$trial"
    [[ $package_arch != amd64 ]] || say "the package is for amd64, which suits a PC; a Jetson needs arm64"
    [[ $package_arch != arm64 ]] || ! needs_newer_glibc 2.27 ||
        say "warning: the package needs glibc $package_glibc, and JetPack 4 has 2.27 and JetPack 5 has 2.31; scripts/build-deb.sh builds one for both"
    not_checked "the login, and the board's architecture, glibc, free disk, present settings and privacy masks"
}

# Carries out the action on each host in turn. After a failure it skips the remaining hosts, except
# for --status.
deploy_hosts() {
    local host summary='' failed=''
    [[ $action != install ]] || check_install
    [[ $action != rollback ]] || not_checked "the login, whether the board has a version to go back to, and its privacy masks"
    # The board checks all the rest in a real run.
    [[ -n $dry_run || $action != install || -s $work/checked ]] || say "the settings are not checked here, so the board will be the first to see them"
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
    [[ -z $dry_run ]] || print_unchecked
    if ((${#hosts[@]} > 1)) || [[ -n $failed ]]; then printf %s "$summary" >&2; fi
    [[ -z $failed ]]
}
