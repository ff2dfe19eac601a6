# shellcheck shell=bash
# The suite `units`, which checks the systemd units, their helper scripts and the Debian package.

# These directives appear in the parser tables of systemd 237, the oldest version on a Jetson.
known_to_237=(Description Documentation After StartLimitIntervalSec WantedBy Type User Group Environment EnvironmentFile
    StateDirectory CacheDirectory WorkingDirectory SyslogIdentifier ExecStartPre ExecStart ExecReload Restart RestartSec
    RestartPreventExitStatus WatchdogSec TimeoutStopSec KillMode ProtectSystem ProtectControlGroups ProtectKernelModules
    ProtectKernelTunables NoNewPrivileges CapabilityBoundingSet LockPersonality RestrictNamespaces RestrictRealtime
    RestrictAddressFamilies SystemCallArchitectures SystemCallFilter SystemCallErrorNumber)
skipped_by_237=(ProtectHostname ProtectKernelLogs RestrictSUIDSGID)
bad_for_the_gpu=(PrivateDevices DeviceAllow DevicePolicy ProtectClock PrivateTmp ProcSubset MemoryDenyWriteExecute LimitAS DynamicUser)

# Prints a line for each directive of a unit that could fail on a Jetson.
unit_faults() {
    local key value
    while IFS='=' read -r key value; do
        if [[ " ${bad_for_the_gpu[*]} " == *" $key "* ]]; then
            echo "$key can take away the GPU or the camera"
        elif [[ " ${known_to_237[*]} ${skipped_by_237[*]} " != *" $key "* ]]; then
            echo "$key is not known to be safe on systemd 237"
        fi
        case $key=$value in
            Type=exec | Type=notify-reload | *@system-service* | SystemCallFilter=[!~]* | *_DIRECTORY*) echo "$key=$value fails on systemd 237" ;;
            SystemCallFilter=*@clock* | SystemCallFilter=*adjtime*) echo "$key hides whether the date is synchronized" ;;
            RestrictAddressFamilies=*) [[ $value == 'AF_UNIX AF_INET AF_INET6 AF_NETLINK'* ]] || echo "$key lacks a family that the service uses" ;;
            SystemCallFilter=*@network-io*) echo "$key takes away the sockets of RTSP and discovery" ;;
        esac
    done < <(grep '^[A-Za-z]' "$1")
}

check_units() {
    local file output
    for file in systemd/*.service; do
        output=$(unit_faults "$file")
        [[ -z $output ]] || die "$file: $output"
    done
    printf '%s\n' ProtectClock=yes RestartSteps=3 SystemCallFilter={@system-service,~@clock} 'RestrictAddressFamilies=AF_UNIX AF_INET' >"$scratch/bad"
    [[ $(unit_faults "$scratch/bad" | wc -l) == 5 ]] || die "the check of the directives passes a bad unit"
    sed '/^#/d; /^After=warpline.service$/d; s/ (%i)//; s/@%i//; s/%i/warpline/' systemd/warpline@.service |
        diff <(sed '/^#/d' systemd/warpline.service) - || die "the two units differ in more than their names and their order"
}

# Builds the package around a stub program, and checks that it is reproducible and that systemd
# accepts its units.
check_package() {
    local name output build=(scripts/build-deb.sh amd64 --binary "$scratch/program")
    # shellcheck disable=SC2016
    printf '%s\n' '#!/bin/sh' 'mkdir "$2" && cd "$2" && touch warpline.1 warpline.bash warpline.fish _warpline' >"$scratch/program"
    "${build[@]}" --out "$scratch/a.deb" >/dev/null
    sleep 1
    (umask 077 && "${build[@]}" --out "$scratch/b.deb" >/dev/null)
    cmp "$scratch/a.deb" "$scratch/b.deb" || die "the package is not reproducible"
    [[ $(ar t "$scratch/a.deb" | xargs) == 'debian-binary control.tar.gz data.tar.gz' ]] || die "old dpkg cannot unpack the package"
    dpkg-deb -x "$scratch/a.deb" "$scratch/root"
    [[ -e $scratch/root/usr/share/man/man1/warpline.1.gz ]] || die "the package lacks the man page"

    have systemd-analyze || need_packages systemd || { cannot_run "systemd-analyze is missing"; return; }
    mkdir "$scratch/units"
    for name in systemd/*.service; do sed -E "s#=(\+?)/usr/#=\1$scratch/root/usr/#" "$name" >"$scratch/units/${name##*/}"; done
    output=$(systemd-analyze verify --man=no "$scratch"/units/*.service 2>&1) || die "systemd-analyze: $output"
    [[ $output != *warpline* ]] || die "systemd-analyze: $output"
}

# `recovery_does EXPECTED UPTIME MINUTES STATE [VARIABLE=VALUE...]` runs the recovery script on a
# fake clock, and compares its actions with EXPECTED, a list of ACTION@SECONDS. STATE is shell code
# that prints the unit's properties, and may use $now.
recovery_does() {
    local did
    # shellcheck disable=SC2016,SC2317
    did=$(
        now=$2 began=$2 end=$(($2 + 60 * $3)) properties=$4
        sleep() { ((uptime += 100, uptime <= end)); }
        cut() { echo "$uptime"; }
        timeout() { echo "did command@$((now - began))"; }
        systemctl() {
            case $* in
                list-units*) echo 'warpline.service loaded active running' ;;
                show*) eval "$properties" | tr , '\n' ;;
                reboot) echo "did reboot@$((now - began))" ;;
            esac
        }
        export uptime=$now began end properties
        export -f sleep cut timeout systemctl
        env COMMAND=x RECOVER_AFTER=600 "${@:5}" systemd/recover.sh | sed -n 's/^did //p' | xargs
    )
    [[ $did == "$1" ]] || die "recovery from \`$4\` at uptime $2 did \`$did\`, not \`$1\`"
}

# shellcheck disable=SC2016
check_recovery() {
    local no_signal='echo ActiveState=active,MainPID=7,StatusText=no signal: gone' healthy='echo ActiveState=active,MainPID=7,StatusText=running: 30'
    local twice='command@700 command@1300'
    recovery_does "$twice reboot@1900" 9000 40 "$no_signal"
    recovery_does "$twice reboot@1900" 9000 40 'echo ActiveState=activating,MainPID=0,StatusText='
    recovery_does "$twice command@1900 command@2500 command@3100 reboot@3700" 20 70 "$no_signal"
    recovery_does "$twice command@1900" 9000 40 "$no_signal" REBOOT_AFTER=never
    recovery_does 'command@700' 9000 40 "if ((now < 9800)); then $no_signal; else $healthy; fi"
    # In this case each process delivers frames for only a moment, which must not count as recovery.
    recovery_does "$twice reboot@1900" 9000 40 "if ((now % 200 == 100)); then $no_signal; else $healthy; fi"
    recovery_does '' 9000 20 "$healthy"
    recovery_does '' 9000 20 'echo ActiveState=failed,MainPID=0,StatusText='
    recovery_does '' 9000 20 'echo ActiveState=inactive,MainPID=0,StatusText=no signal: gone'
    recovery_does '' 9000 20 'echo ActiveState=active,MainPID=7,StatusText=no signal: lens: on 32x32 frames'
    RECOVER_AFTER=5min systemd/recover.sh >/dev/null || (($? == 2))
}

suite_units() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    check_units
    check_recovery
    bash tests/systemd/variables.sh
    if have shellcheck || need_packages shellcheck; then
        shellcheck -x systemd/*.sh packaging/*.sh scripts/build-deb.sh
    else
        cannot_run "shellcheck is missing"
    fi
    have dpkg-deb || { cannot_run "dpkg-deb is missing"; return; }
    check_package
}
