#!/usr/bin/env bash
# Tests the way from the release efc3bff to this version and back: presets, recordings and settings
# stay, and privacy masks are never dropped unasked. That release's own script installs $VM_RELEASED.
set -euo pipefail
cd "$(dirname "$0")/../../.."
work=$(mktemp -d)
log=$work/log code=0 recordings=/var/lib/warpline/recordings corners='[[0.1, 0.1], [0.5, 0.1], [0.5, 0.5]]'

guest() { tests/vm/vm.sh ssh -o ControlMaster=auto -o ControlPath="$work/root" -o ControlPersist=300 "$@"; }
die() { echo "upgrade: $*" >&2; tail -n 40 "$log" >&2; guest journalctl -q --no-pager -n 15 -u "'warpline*'" >&2; exit 1; }
says() { grep -qF -- "$1" "$log" || die "nothing says \`$1\`"; }
options=(--ssh-config "$VM_DIR/ssh_config" --snapshots "$work" root@vm)
run_script() { code=0; scripts/flash-and-run.sh "${options[@]}" "$@" >"$log" 2>&1 || code=$?; }
works() { run_script "$@"; ((code == 0)) || die "$* failed"; }
fails() { run_script "$@"; ((code == 1)) || die "$* gave status $code"; }

clean_up() {
    guest 'dpkg --purge warpline; rm -rf /etc/warpline /var/{lib,cache}/warpline{,-deploy} /etc/systemd/system/warpline*.d' >/dev/null 2>&1 || true
    guest -O exit 2>/dev/null || true
    rm -rf "$work"
}
trap clean_up EXIT

# `eventually WHAT GUEST_COMMAND` repeats the command in the guest until it succeeds.
eventually() { guest "timeout 240 bash -c $(printf %q "until $2; do sleep 1; done")" || die "$1: it never happened"; }

# `api METHOD PORT/PATH [BODY]` calls a camera's API, and waits for it if it is still starting.
api() {
    guest "curl -sf --retry 60 --retry-delay 1 --retry-connrefused -X $1 -H \"Authorization: Bearer \$(cat /etc/warpline/token)\" \
        ${3:+-H Content-Type:application/json -d $(printf %q "$3")} http://127.0.0.1:${2/\///api/}" || die "$1 $2 failed"
}

settings() { guest 'cd /etc/warpline && find . -type f | sort | xargs md5sum && stat -c "%U:%G %a" warpline.toml token'; }
processes() { guest systemctl show -p InvocationID warpline warpline@two; }
has_mask() { [[ $(api GET "$1/masks") == *"\"$2\""* ]] || die "the mask $2 is not in effect"; }

# `runs PACKAGE` expects both cameras to run that package's program.
runs() {
    local sum
    sum=$(dpkg-deb --ctrl-tarfile "$1" | tar -xO ./md5sums | sed -n 's|  usr/bin/warpline$||p')
    for unit in warpline warpline@two; do
        eventually "$unit runs ${1##*/}" "md5sum /proc/\$(systemctl show --value -p MainPID $unit)/exe 2>&1 | grep -q ^$sum"
    done
}

# Expects every recording that was ever seen, and a new one. It then notes the present ones.
keeps_recording() {
    guest 'md5sum --quiet -c /opt/test/recorded' >"$log" 2>&1 || die "recordings were lost or changed"
    eventually "a new recording" "find $recordings -name '*.jpg' -newer /opt/test/recorded | grep -q ."
    guest "md5sum $recordings/*.jpg >/opt/test/recorded"
}

# `save_preset PORT NAME YAW` turns the view, and saves a preset there.
save_preset() { api PATCH "$1/views/door" "{\"yaw\": $3}" >/dev/null && api PUT "$1/views/door/presets/$2" >/dev/null; }

# `has_preset PORT NAME YAW` expects the preset to lead to that yaw.
has_preset() {
    api POST "$1/views/door/presets/$2" '{"glide": 0}' >/dev/null
    [[ $(api GET "$1/views/door") =~ \"yaw\":\ ?$3[.,] ]] || die "the preset $2 does not lead to yaw $3"
}

nothing_is_lost() {
    has_preset 8080 gate 31
    has_preset 8080 till -12
    has_preset 8081 yard 7
    keeps_recording
    guest '! ls /var/lib/warpline/*aside* 2>/dev/null' || die "a state file was set aside"
}

# `refused_for MASK ARGUMENT...` expects a refusal that names the mask, and changes nothing.
refused_for() {
    local before
    before=$(settings; processes)
    fails "${@:2}"
    says "would drop these privacy masks"
    says "$1"
    says "--force"
    [[ $(settings; processes) == "$before" ]] || die "the refusal of ${*:2} changed something"
}

install_the_release() {
    scripts/build-deb.sh "$(<"$VM_DIR/arch")" --binary "$WARPLINE_BIN" --out "$work/new.deb" >"$log" 2>&1 || die "no package"
    git archive efc3bff scripts | tar -x -C "$work"
    mkdir -p "$work/site/formulas"
    printf '%s\n' 'input = "/dev/video0,size=320x180,fps=2"' 'backend = "cpu"' 'lens = "equidistant,fov=180"' \
        "output = \"$recordings/{time}.jpg,fps=0.5,max_age=7d\"" '[views.door]' 'size = "64x48"' >"$work/site/site.toml"
    guest 'dpkg --purge warpline 2>/dev/null; rm -rf /etc/warpline /var/lib/warpline{,-deploy}' >/dev/null
    "$work/scripts/flash-and-run.sh" "${options[@]}" --package "$VM_RELEASED" --config "$work/site/site.toml" >"$log" 2>&1 ||
        die "the release does not install"
    printf '%s\n' 'input = "/dev/video1,size=320x180,fps=2"' 'lens = "equidistant,fov=180"' 'backend = "cpu"' 'listen = "8081"' \
        '[views.door]' 'size = "16x16"' | guest 'cat >/etc/warpline/two.toml && systemctl enable -q --now warpline@two' ||
        die "the second camera does not start"
    save_preset 8080 gate 31
    save_preset 8080 till -12
    save_preset 8081 yard 7
    eventually "a recording" "md5sum $recordings/*.jpg >/opt/test/recorded 2>/dev/null"
    released_settings=$(settings)
}

upgrade() {
    works --package "$work/new.deb"
    runs "$work/new.deb"
    [[ $(settings) == "$released_settings" ]] || die "the upgrade changed the settings"
    nothing_is_lost
    save_preset 8080 later 44
}

masks_stop_a_rollback() {
    api PUT 8080/masks/window "{\"points\": $corners}" >/dev/null
    refused_for "window, in /var/lib/warpline/warpline.state.json.masks" --rollback
    api DELETE 8080/masks/window >/dev/null
    printf '%s\n' '[masks.neighbour]' "points = $corners" | guest 'cp -p /etc/warpline/two.toml /opt/test && cat >>/etc/warpline/two.toml'
    refused_for "neighbour, in two.toml" --package "$VM_RELEASED"
    guest 'cp -p /opt/test/two.toml /etc/warpline'
}

new_keys_stop_a_downgrade() {
    guest "echo 'label = \"on\"' >>/etc/warpline/two.toml"
    fails --package "$VM_RELEASED"
    says "warpline@two would not start again"
    says "undone"
    guest 'cp -p /opt/test/two.toml /etc/warpline'
}

roll_back() {
    api PATCH 8080/views/door '{"label": "kept"}' >/dev/null
    works --rollback
    says "warpline.state.json.newer keeps them"
    guest 'grep -q kept /var/lib/warpline/warpline.state.json.newer' || die "the label is lost"
    runs "$VM_RELEASED"
    [[ $(settings) == "$released_settings" ]] || die "the rollback did not restore the settings"
    nothing_is_lost
    has_preset 8080 later 44
}

# The board's own rollback returns to what ran before, and names the masks that this lacks.
failed_upgrade_with_masks() {
    printf '%s\n' 'color = "@formulas/dim.txt"' '[masks.desk]' "points = $corners" >>"$work/site/site.toml"
    echo 'rgb(r, g, b / 2)' >"$work/site/formulas/dim.txt"
    fails --package "$work/new.deb" --config "$work/site/site.toml" --input /dev/video9 --timeout 10
    says "undone"
    says "desk, in warpline.toml"
    [[ $(settings) == "$released_settings" ]] || die "a failed upgrade left changes"
}

older_settings_lack_a_mask() {
    works --package "$work/new.deb"
    works --package "$work/new.deb" --config "$work/site/site.toml"
    guest cat /etc/warpline/formulas/dim.txt | cmp - "$work/site/formulas/dim.txt"
    has_mask 8080 desk
    refused_for "desk, in warpline.toml" --rollback
}

downgrade_by_dpkg() {
    guest 'cat >/opt/test/released.deb' <"$VM_RELEASED"
    guest 'cat >/opt/test/new.deb' <"$work/new.deb"
    api PUT 8081/masks/street "{\"points\": $corners}" >/dev/null
    guest 'dpkg -i /opt/test/released.deb' >"$log" 2>&1 || die "dpkg failed"
    says "warpline.service will not start"
    says "warpline@two.service will not start"
    says "will refuse /etc/warpline/warpline.toml: unknown key"
    guest '! systemctl start warpline@two 2>/dev/null && ! pgrep -x warpline' || die "the release runs without the masks"
    guest 'dpkg -i /opt/test/new.deb && systemctl start warpline warpline@two' >"$log" 2>&1 || die "an upgrade leaves the units blocked"
    has_mask 8080 desk
    has_mask 8081 street
}

forced() {
    works --package "$VM_RELEASED" --force
    says "warning: these privacy masks are gone"
    runs "$VM_RELEASED"
    works --package "$work/new.deb"
    runs "$work/new.deb"
    has_mask 8080 desk
    has_mask 8081 street
    works --rollback --force
    says "street, in /var/lib/warpline/two.state.json.masks"
    runs "$VM_RELEASED"
    nothing_is_lost
}

force_lifts_a_block() {
    guest 'dpkg -i /opt/test/new.deb && dpkg -i /opt/test/released.deb' >"$log" 2>&1 || die "dpkg failed"
    refused_for "desk, in warpline.toml" --package "$VM_RELEASED"
    works --package "$VM_RELEASED" --force
    says "warpline@two.service is no longer blocked"
    guest systemctl start warpline@two
    runs "$VM_RELEASED"
}

for step in install_the_release upgrade masks_stop_a_rollback new_keys_stop_a_downgrade roll_back failed_upgrade_with_masks \
    older_settings_lack_a_mask downgrade_by_dpkg forced force_lifts_a_block; do
    $step
    echo "upgrade: $step passed at $SECONDS s"
done
