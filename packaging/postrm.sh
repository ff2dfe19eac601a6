#!/bin/sh
# dpkg runs this after removing the package, or after unpacking another version over it. A purge
# also deletes the settings, the caches, the state files and the masks beside them.
set -e

# A purge keeps the recordings, and the user that owns them.
if [ "$1" = purge ]; then
    rm -rf --one-file-system /etc/warpline /var/cache/warpline /run/warpline-variables || true
    rm -f /var/lib/warpline/*.state.json /var/lib/warpline/*.state.json.masks /var/lib/warpline/*.state.json.newer
    rm -f /etc/systemd/system/warpline*.service.d/privacy-masks.conf
    rmdir /var/lib/warpline 2>/dev/null || true
fi
# A version from before the RTSP server knows neither that key nor privacy masks. Its files are in
# place by now, and this version's other files are still there.
if [ "$1" = upgrade ] && ! grep -qs rtsp_listen /usr/share/warpline/warpline.toml; then
    # dpkg goes on with a downgrade even if this script fails, so the units are blocked instead.
    if [ "${WARPLINE_DROP_MASKS:-}" = 1 ]; then
        /usr/lib/warpline/masks unblock
        /usr/lib/warpline/masks disable
    else
        /usr/lib/warpline/masks block
    fi
    for file in /etc/warpline/*.toml; do
        if grep -qsi '^ *rtsp[-_]listen *=' "$file"; then
            sed -i --follow-symlinks 's/^ *rtsp[-_]listen *=/#&/I' "$file" || true
            echo "warpline: this version has no RTSP server, so rtsp_listen in $file is now a comment" >&2
        fi
        # flash-and-run.sh, which sets this variable, checks the settings itself.
        [ "${WARPLINE_NO_RESTART:-}" != 1 ] || continue
        warpline check -c "$file" 2>&1 >/dev/null | sed -n 's/^error: \(.*unknown key\)/warpline: this version will refuse \1/p' >&2
    done
    # That version drops these keys when it next saves the state.
    for file in /var/lib/warpline/*.state.json; do
        if [ -L "$file" ] || ! grep -Eqs '^  "(camera_keys|setup|waiting)":' "$file"; then continue; fi
        cp -pP --remove-destination "$file" "$file.newer" || continue
        echo "warpline: this version forgets the labels, tours, sub-streams, lens and mount that were set while running," \
            "and the state that waits for a view; $file.newer keeps them" >&2
    done
fi
if [ "$1" = remove ] && [ -d /run/systemd/system ] && ! ischroot; then
    systemctl daemon-reload || true
fi
