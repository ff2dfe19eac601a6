#!/usr/bin/env bash
# Tests which privacy masks count before a rollback, and when it is refused. The vm suite's `upgrade`
# case does the same with real packages.
set -euo pipefail
# shellcheck source=tests/deploy/helpers.sh
source "$(dirname "$0")/helpers.sh"

masks() { "$scripts/../systemd/masks.sh" "$1" "$PWD/etc" "$PWD/state" 2>log; }
finds() { [[ $(masks list | cut -f 1,2 | tr '\t' : | xargs) == "$*" ]] || die "not \`$*\`, but: $(masks list)"; }
anew() { rm -rf etc state && mkdir etc state && cp "$scripts/../packaging/warpline.toml" etc; }
corners='[[0.1, 0.1], [0.5, 0.1], [0.5, 0.5]]'
# `drawn NAME CURRENT` prints the API's file with one change.
drawn() { echo "{\"version\":1,\"masks\":[{\"name\":\"$1\",\"configured\":[[0,0],[1,0],[1,1]],\"current\":$2}]}"; }

anew && finds
printf '%s\n' '#[masks.off]' '[views.masks]' 'label = "[masks.a]"' >>etc/warpline.toml
echo '{"version":1,"masks":[]}' >state/warpline.state.json.masks
drawn deleted null >state/two.state.json.masks
finds
printf '%s\r\n' '[ Masks."my-door" ]' "points = $corners" '[setup.masks.pasted]' "points = $corners" >>etc/warpline.toml
echo "masks.dotted.points = $corners" | iconv -t UTF-16 >etc/two.toml
echo "masks = { inline = { points = $corners } }" >etc/three.toml
finds three:inline two:dotted warpline:my-door warpline:pasted

anew
drawn street "$corners" >state/two.state.json.masks
printf '\xef\xbb\xbfexport WARPLINE_STATE_FILE = "%s"\r\n' "$PWD/moved.json" >etc/warpline.env
drawn window "$corners" >moved.json.masks
finds two:street warpline:window
head -c 30 moved.json.masks >state/two.state.json.masks
finds two:unreadable-masks warpline:window

# A forced downgrade leaves only what the older version reads, and an upgrade brings the rest back.
anew
printf '%s\n' 'mount = "wall"' '[masks.a]' 'points = [' '    [0, 0], [1, 0],' '    [1, 1],' ']' '[views.masks]' 'yaw = 1' \
    ' ["masks".b]' "points = $corners" | tee former >etc/warpline.toml
masks disable && finds
[[ $(grep -v '^#' etc/warpline.toml | xargs) == 'mount = wall [views.masks] yaw = 1' ]] || die "wrong comments: $(<etc/warpline.toml)"
masks restore
cmp former etc/warpline.toml

# `guard ACTION [VARIABLE=VALUE...]` asks the device's guard, with ./etc installed and ./previous to go back to.
guard() {
    # shellcheck disable=SC2016
    env action="$1" force='' packaged_settings="$scripts/../packaging/warpline.toml" "${@:2}" bash -euo pipefail -c '
        here=$PWD store=$PWD etc=$PWD/etc
        die() { echo "$*"; exit 1; }
        source "$0/deploy/rtsp-listen.sh"; source "$0/deploy/device/privacy.sh"
        masks() { [[ $1 == list ]] && "$0/../systemd/masks.sh" list "${2:-$etc}" "$PWD/state"; }
        guard_masks' "$scripts" >log 2>&1
}
allows() { guard "$@" || die "$* is refused"; }
refuses() { ! guard "${@:2}" || die "${*:2} is allowed"; says "    $1, in"; }
make_package new.deb warpline arm64
mkdir -p deb/usr/share/warpline previous/etc
grep -v rtsp_listen "$scripts/../packaging/warpline.toml" | tee old.toml >deb/usr/share/warpline/warpline.toml
dpkg-deb -Zgzip -b deb old.deb >/dev/null

anew
cp old.deb package.deb && cp old.deb previous/package.deb
allows rollback
allows install
drawn window "$corners" >state/warpline.state.json.masks
refuses window rollback
refuses window install
allows rollback force=1
allows install packaged_settings=old.toml
cp new.deb package.deb && cp new.deb previous/package.deb
allows rollback
allows install
rm previous/package.deb
printf '%s\n' '[masks.desk]' "points = $corners" >etc/two.toml
refuses desk rollback
never_says window
echo "masks.desk.points = ${corners//0.5/0.50}" >previous/etc/two.toml
allows rollback
echo "masks.desk.points = ${corners//0.5/0.2}" >previous/etc/two.toml
refuses desk rollback
