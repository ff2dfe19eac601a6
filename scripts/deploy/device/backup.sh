# shellcheck shell=bash disable=SC2154
# Backs up the device's installation before a change, and restores it if the change fails.
#
# The backup is in $store/pending during a change, and becomes $store/previous, for --rollback, once
# the change is confirmed. It holds:
#   version, enabled, active   the installed version or nothing, and the service's state
#   etc/                       the settings
#   mediamtx/                  MediaMTX, if it was there
#   package.deb                only if the change replaces the package
#   blocked                    only if a camera was kept from starting, for the sake of its masks
#   restarted                  only if the former process was stopped

boot_unit=/etc/systemd/system/warpline-undo.service
boot_link=/etc/systemd/system/multi-user.target.wants/warpline-undo.service

# `repack FILE` builds a package from the installed files, so the backup works however they were
# installed.
repack() {
    local root=$here/repack file files=() folders=()
    mkdir -p "$root/DEBIAN"
    while IFS= read -r file; do
        # /lib may be a link to a folder, and a minimal system does not install the manuals.
        if [[ -d $file ]]; then folders+=("$root$file"); elif [[ -e $file && $file != "$etc"/* ]]; then files+=("$file"); fi
    done < <(dpkg-query -L warpline)
    mkdir -p "${folders[@]}"
    cp -dp --parents -t "$root" "${files[@]}"
    for file in /var/lib/dpkg/info/warpline.*; do
        [[ ${file##*.} =~ ^(list|conffiles)$ ]] || cp -p "$file" "$root/DEBIAN/${file##*.}"
    done
    dpkg-query -s warpline | awk '/^[^ ]/ { keep = !/^(Status|Conffiles|Config-Version):/ } keep' >"$root/DEBIAN/control"
    dpkg-deb -Znone --build "$root" "$1" >/dev/null
}

# `back_up [with-package]` must be called before any change. Calls after the first do nothing.
back_up() {
    local copy=$here/backup
    [[ ! -d $store/pending ]] || return 0
    mkdir "$copy"
    installed_version >"$copy/version"
    property warpline UnitFileState >"$copy/enabled"
    property warpline ActiveState >"$copy/active"
    ! masks is-blocked || touch "$copy/blocked"
    [[ ! -d $etc ]] || cp -a "$etc" "$copy/etc"
    [[ ! -d $mediamtx ]] || cp -a "$mediamtx" "$copy/mediamtx"
    [[ -z ${1:-} || ! -s $copy/version ]] || repack "$copy/package.deb"
    # This unit undoes the change at the next boot, in case the power fails before the change ends.
    cat >"$boot_unit" <<UNIT
[Unit]
Description=Undo a warpline set-up that was cut short
Before=warpline.service
ConditionPathExists=$store/pending
[Service]
Type=oneshot
ExecStart=/bin/bash $here/main.sh boot
UNIT
    mkdir -p "${boot_link%/*}"
    ln -sf "$boot_unit" "$boot_link"
    sync -f "$store" /etc
    mv "$copy" "$store/pending"
    sync -f "$store"
}

# `close_backup NAME` ends the change with one atomic rename of the backup. The name `previous`
# keeps it for a rollback, and `spent` deletes it.
close_backup() {
    sync -f /usr /etc "$store"
    rm -rf "${store:?}/$1"
    mv "$store/pending" "$store/$1"
    sync -f "$store"
    rm -rf "$store/spent" "$boot_link" "$boot_unit"
}

# `put_settings DIR` makes /etc/warpline a copy of DIR. It works in place, so that the folder is
# never missing.
put_settings() {
    local file
    mkdir -p "$etc"
    cp -a --remove-destination "$1/." "$etc"
    (cd "$etc" && find . -mindepth 1 -depth -print0) | while IFS= read -r -d '' file; do
        [[ -e $1/$file || -L $1/$file ]] || rm -rf "${etc:?}/$file"
    done
}

# `undo [--no-block]` restores the package, the settings, MediaMTX and the service's state from the
# pending backup.
# shellcheck disable=SC2120
undo() {
    local old=$store/pending before
    before=$(masks_in_effect) || before=''
    [[ $(<"$old/enabled") == enabled ]] || systemctl --quiet disable warpline 2>/dev/null || true
    if [[ -e $old/package.deb ]]; then
        install_package "$old/package.deb"
    elif [[ ! -s $old/version ]]; then
        run_dpkg --force-remove-reinstreq --remove warpline
    fi
    if [[ -d $old/etc ]]; then put_settings "$old/etc"; else rm -rf "$etc"; fi
    [[ ! -e $old/blocked ]] || masks block
    put_mediamtx "$old/mediamtx" "$@"
    systemctl daemon-reload
    if [[ $(<"$old/active") != activ* ]]; then
        systemctl "$@" stop warpline 2>/dev/null || true
    elif [[ -e $old/restarted || $(property warpline ActiveState) != active ]]; then
        systemctl "$@" restart warpline || say "the former version does not start either"
    fi
    close_backup spent
    warn_of_lost_masks "$before"
    if [[ -n $(installed_version) ]]; then
        say "undone: $(installed_version) and its settings are back"
    else
        say "undone: warpline is not installed"
    fi
}
