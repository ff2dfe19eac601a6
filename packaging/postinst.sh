#!/bin/sh
# dpkg runs this after unpacking. It creates the service's user, folders and settings, and restarts
# running units after an upgrade.
set -e
[ "$1" = configure ] || exit 0

getent group warpline >/dev/null || groupadd --system warpline
getent passwd warpline >/dev/null ||
    useradd --system --gid warpline --home-dir /var/lib/warpline --no-create-home --shell /usr/sbin/nologin warpline
# The groups are added here, because a missing group in the unit would fail the start. Ubuntu 18.04
# has no `render` group.
for group in video render; do
    if getent group "$group" >/dev/null; then usermod --append --groups "$group" warpline; fi
done
for folder in /var/lib/warpline /var/cache/warpline; do
    [ -d "$folder" ] || install -d -o warpline -g warpline "$folder"
done

# The settings are copies instead of dpkg conffiles, so that dpkg never holds up an upgrade with a
# question.
for name in warpline.toml recovery.conf; do
    [ -e "/etc/warpline/$name" ] || [ -L "/etc/warpline/$name" ] ||
        install -m 640 -g warpline "/usr/share/warpline/$name" "/etc/warpline/$name"
done

# This undoes what a downgrade did about the privacy masks.
/usr/lib/warpline/masks restore
/usr/lib/warpline/masks unblock

# The service is neither enabled nor started here, because only the owner knows which camera to use.
if [ -d /run/systemd/system ] && ! ischroot; then
    systemctl daemon-reload || true
    if [ -n "${2:-}" ] && [ "${WARPLINE_NO_RESTART:-}" != 1 ]; then
        systemctl try-restart warpline.service 'warpline@*.service' warpline-recovery.service ||
            echo "warpline did not come back: see \`journalctl -u 'warpline*'\`" >&2
    fi
fi
