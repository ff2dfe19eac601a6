#!/bin/sh
# dpkg runs this after removing the package, or after unpacking another version over it. A purge
# also deletes the settings, the caches, the state files and the masks beside them.
set -e

# A purge keeps the recordings, and the user that owns them.
if [ "$1" = purge ]; then
    rm -rf --one-file-system /etc/warpline /var/cache/warpline /run/warpline-variables || true
    rm -f /var/lib/warpline/*.state.json /var/lib/warpline/*.state.json.masks
    rmdir /var/lib/warpline 2>/dev/null || true
fi
# A version from before the RTSP server would refuse the key that the packaged settings gave it.
if [ "$1" = upgrade ] && ! grep -qs rtsp_listen /usr/share/warpline/warpline.toml; then
    for file in /etc/warpline/*.toml; do
        grep -qs '^rtsp_listen *=' "$file" || continue
        sed -i --follow-symlinks 's/^rtsp_listen *=/#&/' "$file" || true
        echo "this version of warpline has no RTSP server, so rtsp_listen in $file is now a comment" >&2
    done
    if grep -qs '"current": *\[' /var/lib/warpline/*.state.json.masks; then
        echo "this version of warpline has no privacy masks, so its pictures show what they covered" >&2
    fi
fi
if [ "$1" = remove ] && [ -d /run/systemd/system ] && ! ischroot; then
    systemctl daemon-reload || true
fi
