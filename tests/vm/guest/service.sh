#!/usr/bin/env bash
# Tests the package and its systemd units, as root inside the guest. The arguments name the steps to
# run (default: all).
set -euo pipefail
driver=/sys/bus/platform/drivers/vivid settings=/etc/warpline/warpline.toml drop_ins=/run/systemd/system/warpline.service.d
work=$(mktemp -d)
cd "$work"

die() { echo "service: $*" >&2; journalctl -q --no-pager -n 25 -u 'warpline*' >&2; exit 1; }
now_ms() { echo $((${EPOCHREALTIME/./} / 1000)); }
show() { systemctl show --value -p "$1" "${2:-warpline}"; }
is() { [[ $(show "$1" "${3:-}") == "$2"* ]]; }
eventually() {
    local end=$((SECONDS + 180))
    until "${@:2}"; do
        ((SECONDS < end)) || die "waited in vain for $1"
        sleep 0.3
    done
}
# Sets the cursor from which `logged` searches the journal. That uses --cursor, because with a
# filter --after-cursor would skip the first match.
mark() { journalctl --sync; cursor=$(journalctl -q -n 1 --show-cursor -o cat | sed -n 's/^-- cursor: //p'); }
logged() { [[ $(journalctl -q --cursor "$cursor" -o cat -p "$1..$1") == *"$2"* ]]; }
logs() { eventually "\`$2\` in the journal at priority $1" logged "$@"; }
api() { curl -sf -m 30 "http://127.0.0.1:${2:-8080}/$1"; }
serves() { api views/door/snapshot.jpg "$1" >picture && [[ $(od -An -N2 -tx1 picture) == ' ff d8' ]]; }
await_frames() { eventually "frames $1" is StatusText 'running: '; serves 8080 || die "no picture $1"; }
is_new() { [[ $(show MainPID) != @(0|"$1") ]] && is SubState running; }
has_pictures() { compgen -G "$1/*.jpg" >/dev/null; }
unplug() { echo vivid.0 >$driver/unbind; }
plug() { echo vivid.0 >$driver/bind; }
drop_in() { mkdir -p $drop_ins; printf '%s\n' '[Service]' "$@" >$drop_ins/test.conf; systemctl daemon-reload; }

# `configure [LINE...]` writes the settings file, with the given lines before the view's table.
configure() {
    printf '%s\n' "input = \"${camera:-/dev/video0},size=320x180,fps=5\"" 'lens = "pinhole,fov=90"' \
        "listen = \"${port:-8080}\"" "$@" '[views.door]' "yaw = ${yaw:-0}" 'size = "64x48"' >"${file:-$settings}"
}

clean_up() {
    dpkg --purge warpline &>/dev/null || true
    ! mountpoint -q /mnt/late || umount /mnt/late
    sed -i '\|/mnt/late|d' /etc/fstab
    rm -rf $drop_ins /var/lib/warpline /mnt/late /srv/warpline-test "$work"
    [[ -e $driver/vivid.0 ]] || plug
    systemctl daemon-reload
}
touch /etc/fstab
clean_up
mkdir "$work" && cd "$work"
trap clean_up EXIT

first_install() {
    dpkg -i /opt/test/service.deb >/dev/null
    if ! is ActiveState inactive || ! is UnitFileState disabled; then die "a first install starts or enables the service"; fi
    [[ $(stat -c '%U:%G %a' $settings) == 'root:warpline 640' ]] || die "the settings are not private"
    [[ " $(id -nG warpline) " == *" video "*"render "* ]] || die "the user lacks its groups"
    grep -qx 'rtsp_listen = "127.0.0.1:8554"' $settings || die "the packaged settings serve no RTSP"
    systemd-analyze verify --man=no warpline.service warpline@two.service warpline-recovery.service
    configure
    systemctl enable -q --now warpline
    await_frames "under the shipped unit"
    [[ $(stat -c %U "/proc/$(show MainPID)") == warpline ]] || die "the service does not run as its own user"
    logs info "backend cpu"
}

reloads() {
    local pid
    pid=$(show MainPID)
    yaw=17 configure
    systemctl reload warpline
    logs info "the new settings are in effect"
    [[ $(api api/views/door) == *'"yaw":17'* ]] || die "the reload changed nothing"
    yaw=17 port=8090 configure
    systemctl reload warpline
    logs warning "need a restart: listen"
    yaw=5 configure 'qualty = 1'
    ! systemctl reload warpline 2>/dev/null || die "a bad reload counts as done"
    logs err qualty
    [[ $(api api/views/door) == *'"yaw":17'* && $(show MainPID) == "$pid" ]] || die "a bad reload did harm"
    configure
}

# `set_clock_status BITS` sets the kernel's clock status through adjtimex, as a time daemon does. 64
# means unsynchronized.
set_clock_status() {
    local adjtimex=171
    [[ $(uname -m) != x86_64 ]] || adjtimex=159
    perl -e 'my $timex = pack "q5 i x164", 0x14, 0, 0, 0, 0, $ARGV[1]; syscall(0 + $ARGV[0], $timex) >= 0 or die $!' $adjtimex "$1"
}

# Retention trusts the date only if the kernel reports it as synchronized, so the unit must let the
# service call adjtimex.
dates() {
    local folder=/srv/warpline-test/dated
    has_date() { grep -qs '"date":' $folder/.warpline-*.journal; }
    set_clock_status 64
    configure "output = \"$folder/{time}.jpg,max_age=7d,fps=1\""
    systemctl restart warpline
    eventually "a picture" has_pictures $folder
    ! has_date || die "an unsynchronized date is believed"
    set_clock_status 0
    eventually "a synchronized date in the journal" has_date
    set_clock_status 64
    configure
    systemctl restart warpline
    await_frames "after recording"
    rm -r /srv/warpline-test
}

replug() {
    local pid
    pid=$(show MainPID)
    unplug
    eventually "the status to tell of the unplugging" is StatusText 'no signal: '
    # The camera stays unplugged for longer than the watchdog's timeout.
    sleep $((watchdog + 2))
    plug
    await_frames "after a replug"
    [[ $(show MainPID) == "$pid" ]] || die "an unplugged camera caused a restart"
}

signals() {
    local pid signal began took
    drop_in "WatchdogSec=$watchdog" TimeoutStopSec=5
    for signal in KILL STOP; do
        pid=$(show MainPID)
        kill -$signal "$pid"
        eventually "a new process after SIG$signal" is_new "$pid"
        await_frames "after SIG$signal"
    done
    logs err "Watchdog timeout"
    replug

    drop_in
    pid=$(show MainPID) began=$(now_ms)
    kill "$pid"
    while [[ -e /proc/$pid ]] && (($(now_ms) < began + 10000)); do sleep 0.05; done
    took=$(($(now_ms) - began))
    ((took < 2000)) || die "SIGTERM took $took ms"
    logs info "done on the cpu backend"
    eventually "a new process after SIGTERM" is_new "$pid"
}

instance() {
    camera=/dev/video1 port=8081 file=/etc/warpline/two.toml configure
    echo WARPLINE_VIEWS__DOOR__YAW=23 >/etc/warpline/two.env
    systemctl enable -q --now warpline@two
    eventually "a picture from the instance" serves 8081
    [[ $(api api/views/door 8081) == *'"yaw":23'* ]] || die "the instance ignores its variables"
    curl -sf -X PATCH -H 'Content-Type: application/json' -d '{"fov":50}' http://127.0.0.1:8081/api/views/door >/dev/null
    [[ -s /var/lib/warpline/two.state.json ]] || die "the instance has no state file of its own"
}

upgrade() {
    local pid other before
    pid=$(show MainPID) other=$(show MainPID warpline@two) before=$(cat $settings)
    WARPLINE_NO_RESTART=1 dpkg -i /opt/test/service.deb >/dev/null
    [[ $(show MainPID) == "$pid" ]] || die "WARPLINE_NO_RESTART has no effect"
    dpkg -i /opt/test/service.deb >/dev/null
    if ! is_new "$pid" || [[ $(show MainPID warpline@two) == @(0|"$other") ]]; then die "an upgrade does not restart"; fi
    is ActiveState inactive warpline-recovery || die "an upgrade starts what was not running"
    [[ $(cat $settings) == "$before" ]] || die "an upgrade changed the settings"
    systemctl stop warpline@two
}

folders() {
    local own=/srv/warpline-test
    mkdir -p /mnt/late $own/old
    touch $own/old/kept
    echo 'tmpfs /mnt/late tmpfs noauto,mode=755 0 0' >>/etc/fstab
    configure "output = ['/mnt/late/a b/{view}/{n}.jpg', '$own/old/{n}.jpg']"
    systemctl --no-block restart warpline
    logs err "/mnt/late is not mounted yet"
    [[ -z $(ls /mnt/late) ]] || die "something was written under the empty mount point"
    mount /mnt/late
    eventually "pictures on the late mount" has_pictures '/mnt/late/a b/door'
    eventually "pictures in root's folder" has_pictures $own/old
    [[ $(stat -c %U:%G /mnt/late '/mnt/late/a b' $own $own/old/kept | sort -u) == root:root ]] || die "more than the folders changed hands"
    # The service must also see a disk that is mounted while it runs.
    mount -t tmpfs tmpfs $own/old
    (eventually "pictures on a disk mounted while running" has_pictures $own/old) || { umount -l $own/old; exit 1; }
    systemctl stop warpline
    umount $own/old

    configure "output = ['/home/tester/a.jpg', 'b.jpg']"
    systemctl --no-block start warpline
    logs warning "/home/tester is a home"
    logs warning "/etc/warpline is a home or a folder of the system"
    [[ $(stat -c %G /home/tester /etc/warpline) != *warpline* ]] || die "a home or /etc changed hands"
    systemctl stop warpline
}

recovery() {
    configure 'qualty = 1'
    ! systemctl start warpline 2>/dev/null || die "wrong settings start"
    printf '%s\r\n' $'\xef\xbb\xbf'RECOVER_AFTER=5 "COMMAND='echo \$UNIT >>$work/helped; echo vivid.0 >$driver/bind'" >/etc/warpline/recovery.conf
    systemctl start warpline-recovery
    sleep 8
    if ! is ActiveState failed || ! is ExecMainStatus 2; then die "wrong settings are restarted"; fi
    [[ ! -e helped ]] || die "recovery acts on wrong settings or on a stopped unit"

    configure
    unplug
    systemctl start warpline
    logs warning "running the recovery command"
    eventually "the recovery command" test -e $driver/vivid.0
    systemctl stop warpline-recovery
    await_frames "after the recovery command"
    [[ $(sort -u helped) == warpline.service ]] || die "the command was told \`$(cat helped)\`"
}

xavier() {
    printf '\xef\xbb\xbfexport LD_LIBRARY_PATH = "/opt/test/xavier"\r\n' >/etc/warpline/warpline.env
    systemctl restart warpline
    logs info "backend cuda (Xavier"
    await_frames "from the simulated Xavier"
    # This enters the service's mount namespace, to see the cache folder as the hardened unit does.
    nsenter -t "$(show MainPID)" -m -S "$(id -u warpline)" -G "$(id -g warpline)" mkdir -p /var/cache/warpline/cuda ||
        die "the JIT cache cannot be written"
}

removal() {
    echo frames >/var/lib/warpline/recording.mjpeg
    touch /var/lib/warpline/two.state.json.masks
    dpkg -r warpline >/dev/null
    ! pgrep -u warpline >/dev/null || die "the service outlives its package"
    [[ -e $settings && -z $(find /etc/systemd/system -name 'warpline*') ]] || die "removal takes the settings or leaves links"
    dpkg --purge warpline >/dev/null
    [[ ! -e /etc/warpline && $(ls /var/lib/warpline) == recording.mjpeg ]] || die "a purge does not leave just the recordings"
}

watchdog=8
[[ $(uname -m) == x86_64 ]] || watchdog=20
(($#)) || set -- first_install reloads dates signals instance upgrade folders recovery xavier removal
for step; do
    mark
    $step
    echo "service: $step passed at $SECONDS s"
done
