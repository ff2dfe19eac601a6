# shellcheck shell=bash

# Tests what flash-and-run.sh does before it contacts a device, with no warpline program.
# tests/deploy/check.sh needs one, so the rust suite runs it. The vm suite tests the rest.
suite_deploy() {
    local name
    have dpkg-deb || { cannot_run "dpkg-deb is missing"; return; }
    for name in laptop files masks; do bash "tests/deploy/$name.sh"; done
}
