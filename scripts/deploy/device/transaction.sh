# shellcheck shell=bash disable=SC2154
# Runs an install, an upgrade or a rollback as a transaction, which is either kept whole or undone.
# The old process keeps running until the new program has accepted the new settings.

change_package() {
    if [[ ! -e $1 ]] || is_installed "$1"; then return; fi
    back_up with-package
    say "installing warpline $(dpkg-deb -f "$1" Version)"
    install_package "$1"
    changed=package
}

# Applies the options to /etc/warpline. Only files that differ are written, so the owner's other
# files keep their modes and links.
change_settings() {
    local staged=$here/etc file
    cp -rL "$etc" "$staged"
    stage_settings "$staged"
    # A new settings file does not switch off a MediaMTX that is in use.
    if [[ -n $with_mediamtx ]] || publishes; then stage_rtsp "$staged"; fi
    while IFS= read -r -d '' file; do
        ! cmp -s "$staged/$file" "$etc/$file" || continue
        back_up
        say "writing $etc/$file"
        install -D -m 640 -g warpline "$staged/$file" "$etc/$file"
        changed=${changed:-settings}
    done < <(find "$staged" -type f -printf '%P\0')
}

roll_back() {
    change_package "$store/previous/package.deb"
    back_up
    say "putting the former settings back; a second --rollback returns to the present ones"
    put_settings "$store/previous/etc"
    changed=${changed:-settings}
}

restart_service() {
    back_up
    run_checks
    say "starting the service"
    touch "$store/pending/restarted"
    systemctl --quiet enable warpline
    systemctl restart warpline || service_failed "the service does not start"
}

# `change_mediamtx DIR` backs up and replaces the installed MediaMTX if it differs from DIR.
change_mediamtx() {
    if ! mediamtx_matches "$1"; then
        back_up
        if [[ -d $1 ]]; then say "installing MediaMTX"; else say "removing MediaMTX"; fi
        put_mediamtx "$1"
        changed=${changed:-mediamtx}
    elif publishes; then
        systemctl --quiet enable --now "$mediamtx_unit"
    fi
}

# Signals that the change is ready, and fails unless the laptop confirms it in time.
await_confirmation() {
    local polls=$((timeout * 2))
    touch "$here/ready"
    while [[ ! -L $here/verdict ]] && ((polls-- > 0)); do sleep 0.5; done
    ! ln -s undo "$here/verdict" 2>/dev/null || die "the laptop did not confirm within $timeout s"
}

end_transaction() {
    [[ ! -d $store/pending ]] || undo
    rm -rf "$here"
}

transact() {
    local changed='' wanted=$here/staged-mediamtx former_masks
    trap 'end_transaction >>"$store/log" 2>&1' EXIT
    former_masks=$(masks_in_effect)
    if [[ $action == rollback ]]; then
        roll_back
        wanted=$store/previous/mediamtx
    else
        change_package "$here/package.deb"
        change_settings
        stage_mediamtx "$wanted"
    fi
    lift_block
    # MediaMTX leaves first, because the service may be about to take its port.
    [[ -d $wanted ]] || change_mediamtx "$wanted"
    if [[ -n $changed || $(property warpline ActiveState) != active || $(property warpline UnitFileState) != enabled ]]; then
        restart_service
    elif mediamtx_matches "$wanted"; then
        say "nothing to change"
    fi
    change_mediamtx "$wanted"
    await_service
    await_rtsp
    warn_of_lost_masks "$former_masks"
    await_confirmation
    if [[ -n $changed && -s $store/pending/version ]]; then
        close_backup previous
    elif [[ -d $store/pending ]]; then
        close_backup spent
    fi
    # The units of other cameras and the recovery unit use the same package, so they restart too.
    [[ $changed != package ]] || systemctl --no-block try-restart 'warpline@*.service' warpline-recovery.service || true
    say "$action done"
}
