#!/bin/bash
# Keeps a version of warpline that has no privacy masks from showing what they cover. The package's
# scripts and flash-and-run.sh run it as root.
#
#   masks list [SETTINGS_DIR [STATE_DIR]]  prints "CAMERA NAME FILE CORNERS" with tabs for each mask
#   masks block                            keeps each camera that has masks from starting
#   masks is-blocked
#   masks unblock
#   masks disable [SETTINGS_DIR]           turns the masks' tables into comments
#   masks restore [SETTINGS_DIR]           turns those comments back into tables
set -euo pipefail
shopt -s nullglob
export LC_ALL=C
etc=${2:-/etc/warpline} state=${3:-/var/lib/warpline} units=/etc/systemd/system
drop_in=privacy-masks.conf disabled='#needs-masks# '
# The package installs both scripts without the ending .sh.
toml_values=${0%masks*}toml-values${0##*masks}

# Prints a file's ASCII text, even from UTF-16, with plain line ends.
ascii() { tr -d '\000\357\273\277\376\377' <"$1" | tr '\r' '\n'; }

# `path_variable CAMERA NAME DEFAULT` prints the path that the camera's unit finds in a variable.
path_variable() {
    local path=''
    [[ ! -f $etc/$1.env ]] ||
        path=$(ascii "$etc/$1.env" | sed -nE "s/^\s*(export\s+)?$2\s*=\s*[\"']?(.*[^\"' ])[\"']?\s*\$/\2/ip" | tail -n 1)
    path=${path:-$3}
    [[ $path == /* ]] || path=$state/${path#\~/}
    echo "$path"
}

# `list_configured CAMERA FILE` lists the masks in a settings file.
list_configured() {
    [[ -f $2 ]] || return 0
    ascii "$2" | sh "$toml_values" | awk -F '\t' -v OFS='\t' -v camera="$1" -v file="${2#"$etc"/}" '
        sub(/^(setup\.)?masks\./, "", $2) && sub(/\.points$/, "", $2) { corners[$2] = corners[$2] " " ($3 + 0) }
        END { for (name in corners) print camera, name, file, corners[name] }'
}

# `list_drawn CAMERA FILE` lists the masks that the API has saved. warpline hides the whole frame if
# that file is damaged, which counts as a mask too.
list_drawn() {
    local text='' whole='^\{.*"masks":\[.*\].*\}$'
    [[ -e $2 || -L $2 ]] || return 0
    [[ ! -f $2 ]] || text=$(ascii "$2" | tr -d ' \t\n')
    [[ $text =~ $whole && $text =~ \"version\":1[,.}] ]] || { printf '%s\t%s\t%s\t\n' "$1" unreadable-masks "$2"; return; }
    tr '{' '\n' <<<"$text" | sed -n '/"current":\[/s/.*"name":"\([^"]*\)".*/\1/p' |
        while IFS= read -r name; do printf '%s\t%s\t%s\t\n' "$1" "$name" "$2"; done
}

list() {
    local file camera
    for file in "$etc"/*.toml "$etc"/*.env "$state"/*.state.json.masks; do
        camera=${file##*/} camera=${camera%.state.json.masks} camera=${camera%.toml} camera=${camera%.env}
        list_configured "$camera" "$(path_variable "$camera" WARPLINE_CONFIG "$etc/$camera.toml")"
        list_drawn "$camera" "$(path_variable "$camera" WARPLINE_STATE_FILE "$state/$camera.state.json").masks"
    done | sort -u
}

block() {
    local camera unit file
    list | cut -f 1 | uniq | while IFS= read -r camera; do
        unit=warpline@$camera.service
        [[ $camera != warpline ]] || unit=warpline.service
        file=$units/$unit.d/$drop_in
        mkdir -p "${file%/*}"
        printf '%s\n' '# This camera has privacy masks, and the installed warpline would show what they cover.' \
            '# Upgrade warpline, or delete this file to run without the masks.' \
            '[Unit]' 'AssertPathExists=/usr/lib/warpline/masks' >"$file"
        echo "warpline: $unit will not start, because this version would ignore its privacy masks." \
            "Upgrade again, or to run without them, delete $file and run \`systemctl daemon-reload\`" >&2
    done
}

unblock() {
    local file unit
    for file in "$units"/warpline*.service.d/"$drop_in"; do
        rm "$file"
        rmdir --ignore-fail-on-non-empty "${file%/*}"
        unit=${file%.d/*} unit=${unit##*/}
        echo "warpline: $unit is no longer blocked, and \`systemctl start $unit\` starts it" >&2
    done
}

# A version without masks refuses their tables. A table ends at the next heading, which unlike a line
# of corners starts with a letter.
disable() {
    local file heading='^(\xef\xbb\xbf)?\s*\[\s*["\x27]?'
    for file in "$etc"/*.toml; do
        grep -qi '^[^#]*\[.*masks' "$file" || continue
        sed -E -i --follow-symlinks -e "/${heading}[a-z]/Ih" -e G -e "/\n${heading#^}masks/Is/^(\xef\xbb\xbf)?/&$disabled/" -e 's/\n.*//' "$file"
    done
}

restore() {
    local file
    for file in "$etc"/*.toml; do
        grep -qF "$disabled" "$file" || continue
        sed -E -i --follow-symlinks "s/^(\xef\xbb\xbf)?$disabled/\1/" "$file"
        echo "warpline: the privacy masks in $file are in effect again" >&2
    done
}

case ${1:-} in
    list | block | unblock | disable | restore) "$1" ;;
    is-blocked) compgen -G "$units/warpline*.service.d/$drop_in" >/dev/null ;;
    *) sed -n '2,/^set/s/^# \?//p' "$0" >&2; exit 2 ;;
esac
