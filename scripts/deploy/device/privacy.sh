# shellcheck shell=bash disable=SC2154
# Refuses a rollback or an older package that would drop privacy masks, unless it is forced. Any other
# change that drops one gets a warning.

masks() { bash "$here/masks.sh" "$@"; }

# `lacks_masks PACKAGE` succeeds for a version from before the RTSP server, which has no masks either.
lacks_masks() (
    packaged_settings=$here/packaged.toml
    dpkg-deb --fsys-tarfile "$1" | tar -xO ./usr/share/warpline/warpline.toml >"$packaged_settings" 2>/dev/null
    predates_rtsp
)

# Lists the masks that hide something now. A blocked camera shows nothing, so its masks count.
masks_in_effect() { if ! predates_rtsp || masks is-blocked; then masks list; fi; }

# `missing_masks BEFORE AFTER` prints a line for each mask of one list that the other lacks, or has
# with other corners.
missing_masks() {
    awk -F '\t' 'FILENAME == ARGV[1] { kept[$1, $2, $4]; next }
        NF && !(($1, $2, $4) in kept) { print "    " $2 ", in " $3 }' <(echo "$2") <(echo "$1")
}

# Fails before anything changes if the rollback, or the older package, would drop a mask.
guard_masks() {
    local package=$here/package.deb settings=$etc before after='' lost
    [[ $action != rollback ]] || package=$store/previous/package.deb settings=$store/previous/etc
    before=$(masks_in_effect)
    [[ -n $before && -z $force ]] || return 0
    if [[ -e $package ]]; then
        lacks_masks "$package" || after=$(masks list "$settings")
    elif ! predates_rtsp; then
        after=$(masks list "$settings")
    fi
    lost=$(missing_masks "$before" "$after")
    [[ -z $lost ]] ||
        die "this $action would drop these privacy masks, and show what they cover:"$'\n'"$lost"$'\n'"  nothing has changed; add --force to go on without them"
}

# A downgrade by dpkg may have blocked the service, and --force lets it start.
lift_block() {
    [[ -n $force ]] && masks is-blocked || return 0
    back_up
    masks unblock
    masks disable
    systemctl daemon-reload
    changed=${changed:-settings}
}

# `warn_of_lost_masks BEFORE` names the masks of that list which are no longer in effect.
warn_of_lost_masks() {
    local lost
    lost=$(missing_masks "$1" "$(masks_in_effect)")
    [[ -z $lost ]] || say "warning: these privacy masks are gone or have moved, so the pictures may show what they covered:"$'\n'"$lost"
}
