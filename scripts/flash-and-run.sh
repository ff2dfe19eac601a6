#!/usr/bin/env bash
# Sets warpline up on a Jetson as a supervised service. The device needs no internet.
#
#   flash-and-run.sh [OPTIONS] USER@HOST...     install or upgrade over ssh, one host at a time
#   flash-and-run.sh [OPTIONS] --flash L4T_DIR  ERASE and flash a board in recovery mode
#   flash-and-run.sh [OPTIONS] --rootfs DIR     only put warpline into a root file system
#
# What to install (a later run changes only what it names):
#   --package FILE        a .deb; without it, one is built from this checkout
#   --config FILE         a settings file, with the calibration, formula, token and input files that it names
#   --calibration FILE    a calibration file, used as the lens
#   --input SPEC          default: the sole camera; the demo only as --input demo
#   --lens SPEC, --mount SPEC, --layout NAME
#   --listen ADDRESS      default: 0.0.0.0:8080
#   --rtsp-listen ADDRESS where RTSP is served, or off; a new device gets port 8554 on the host of --listen
#   --token-file FILE     default: the device's token, or a new one
#   --check-with PROGRAM  the warpline that checks all this first, or none; default: one that is installed or built
#
# Over ssh:
#   --with-mediamtx FILE  let MediaMTX serve RTSP instead; FILE is its release .tar.gz, or its program
#   --status              report, and change nothing
#   --rollback            go back to the version and settings before the last change
#   --force               roll back, or install an older package, even if privacy masks are lost
#   --uninstall           remove the package and MediaMTX; settings and recordings stay
#   --no-wait             accept a unit that has no camera yet
#   --timeout SECONDS     how long to wait for frames, or for a silent link (default: 90)
#   --snapshots DIR       where warpline-HOST.jpg goes (default: here)
#   --port PORT           the ssh port
#   --ssh-option OPTION   as for ssh -o, such as IdentityFile=key; may repeat
#   --ssh-config FILE     as for ssh -F
#   --password-file FILE  the password for sudo; without it, you are asked once for each host
#
# With --flash or --rootfs:
#   --user NAME           the first user
#   --password-file FILE  that user's password
#   --ssh-key FILE        a public key that may log in as that user
#   --hostname NAME       the board's name (default: the one in the tree, or else warpline)
#   --board NAME          the board name for NVIDIA's flash.sh
#   --yes                 erase without asking
#
#   --dry-run             check what can be checked here, say what would be done, and touch nothing
#   --help
#
# The exit status is 0 on success, 1 on a failure and 2 for wrong options.

# All code that runs on the laptop must work in bash 3.2, the version that macOS ships.
set -euo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"
# shellcheck source=scripts/deploy/options.sh
source "$repo/scripts/deploy/options.sh"
# shellcheck source=scripts/deploy/package.sh
source "$repo/scripts/deploy/package.sh"
# shellcheck source=scripts/deploy/settings.sh
source "$repo/scripts/deploy/settings.sh"
# shellcheck source=scripts/deploy/mediamtx.sh
source "$repo/scripts/deploy/mediamtx.sh"
# shellcheck source=scripts/deploy/files.sh
source "$repo/scripts/deploy/files.sh"
# shellcheck source=scripts/deploy/check.sh
source "$repo/scripts/deploy/check.sh"

parse_options "$@"

# The work folder is private because tokens pass through it. Its path is short because it holds
# ssh's control socket, and the length of a socket's path is limited.
work=$(mktemp -d /tmp/warpline.XXXXXX)
trap 'rm -rf "$work"' EXIT

case $action in
    flash | rootfs)
        # shellcheck source=/dev/null
        source "$repo/scripts/deploy/flash.sh"
        if [[ $action == flash ]]; then flash_board; else inject_rootfs; fi
        ;;
    *)
        # shellcheck source=scripts/deploy/hosts.sh
        source "$repo/scripts/deploy/hosts.sh"
        deploy_hosts
        ;;
esac
