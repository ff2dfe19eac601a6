#!/usr/bin/env bash
# The device's side of flash-and-run.sh. It runs as root, in the folder that the laptop sent.
#
# `start` runs the change in a systemd unit, which survives a dropped ssh connection, and relays its
# log. That unit undoes the change unless the laptop calls `confirm`. Messages for the user go to
# stderr, and results for the laptop go to stdout.
# shellcheck disable=SC1091,SC2034,SC2154
set -euo pipefail
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
umask 022
here=$(cd "$(dirname "$0")" && pwd)
etc=/etc/warpline store=/var/lib/warpline-deploy packaged_settings=/usr/share/warpline/warpline.toml
# The device keeps the last package that it received, so that a slow connection carries it only
# once.
cached_package=/var/cache/warpline-deploy/last.deb
cd /

say() { echo "  $*" >&2; }
die() { say "$@"; exit 1; }

for part in request settings.sh mediamtx.sh target.sh service.sh rtsp.sh privacy.sh backup.sh transaction.sh; do
    # shellcheck source=/dev/null
    source "$here/$part"
done
config=${config:+$here/warpline.toml} token_file=${token_file:+$here/token} site_files=$here/files

busy() { [[ $(property warpline-deploy ActiveState) =~ ^(active|activating|deactivating)$ ]]; }

# Takes the lock, waits for any running change, and undoes a change that was left half done.
lock_and_recover() {
    install -d -m 700 "$store"
    exec 9>"$store/lock"
    flock -n 9 || { say "waiting for another set-up to end"; flock 9; }
    ! busy || say "waiting for an earlier set-up to end"
    while busy; do sleep 1; done
    [[ ! -d $store/pending ]] || undo 9>&-
    rm -rf "$store"/job.*
}

# `start LAPTOP_TIME` starts the transaction, and prints the job's folder once the change is ready
# to confirm.
start() {
    local job=$store/job.${here##*.} line pid ended=''
    if [[ $action == install ]]; then
        [[ -e $here/package.deb ]] || cp "$cached_package" "$here/package.deb"
        check_target "$here/package.deb"
    fi
    lock_and_recover
    [[ $action != rollback || -d $store/previous ]] || die "there is no earlier version or settings to go back to"
    guard_masks
    set_clock "$1"
    cp -r "$here" "$job"
    [[ $action != install ]] || install -D -m 644 "$job/package.deb" "$cached_package"
    rm -rf "$here"
    : >"$store/log"
    systemd-run --quiet --collect --unit warpline-deploy /bin/bash "$job/main.sh" transact
    exec 8<"$store/log" 9>&-
    pid=$(property warpline-deploy MainPID)
    until [[ -n $ended ]]; do
        sleep 0.5
        [[ ! -e $job/ready && -d /proc/$pid ]] || ended=1
        while IFS= read -r -u 8 line; do printf '%s\n' "$line" >&2; done
        printf %s "$line" >&2
    done
    [[ -e $job/ready ]] && echo "$job"
}

# Tells the waiting transaction to keep the change, and waits for it to finish.
confirm() {
    # Creating a symlink is atomic, so either this confirmation or the transaction's timeout wins,
    # never both.
    ln -s keep "$here/verdict" 2>/dev/null || die "too late: the change is being undone"
    while busy; do sleep 0.3; done
    [[ ! -d $store/pending && $(tail -n 1 "$store/log") == *done ]] || die "the change was not kept; see $store/log"
    print_endpoints
}

status() {
    [[ -n $(installed_version) ]] || die "warpline is not installed"
    say "version   $(installed_version)"
    say "service   $(property warpline ActiveState), $(property warpline UnitFileState), $(property warpline NRestarts) restarts"
    say "status    $(property warpline StatusText)"
    [[ ! -d $mediamtx ]] || say "MediaMTX  $(property "$mediamtx_unit" ActiveState), $(property "$mediamtx_unit" NRestarts) restarts"
    [[ ! -d $store/previous ]] || say "rollback  to $(<"$store/previous/version") and its settings"
    if busy; then
        say "set-up    under way"
    elif [[ -s $store/log ]]; then
        say "set-up  $(tail -n 1 "$store/log")"
    fi
    print_endpoints
    [[ $(property warpline ActiveState) == active && (-n $no_wait || $(property warpline StatusText) == 'running: '*) ]]
}

uninstall() {
    lock_and_recover
    if [[ -n $(installed_version) ]]; then
        systemctl --quiet disable --now warpline
        run_dpkg --remove warpline
    fi
    [[ ! -d $mediamtx || ! -f $etc/warpline.toml ]] || drop_rtsp_output "$etc/warpline.toml"
    put_mediamtx "$here/none"
    rm -rf "$store" "${cached_package%/*}"
    say "warpline is not installed now; what was in $etc and /var/lib/warpline stays"
}

case $1 in
    start | status | uninstall) trap 'rm -rf "$here"' EXIT; "$@" ;;
    snapshot) cat "$here/snapshot.jpg" ;;
    confirm) confirm ;;
    transact) transact >>"$store/log" 2>&1 ;;
    boot) { say "the device went down during the change"; undo --no-block; rm -rf "$here"; } >>"$store/log" 2>&1 ;;
esac
