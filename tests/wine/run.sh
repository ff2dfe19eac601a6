#!/usr/bin/env bash
# Starts Wine in the folder that it is given, and runs the tests. The `wine` suite calls it in a new network namespace.
set -euo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/../../scripts/lib/tools.sh"
# shellcheck source=scripts/lib/wine.sh
source "$repo/scripts/lib/wine.sh"

ip link set lo up
start_wine "$1/prefix"
trap 'wineserver -k; wineserver -w' EXIT
PYTHONDONTWRITEBYTECODE=1 python3 -m pytest -q -p no:cacheprovider --basetemp "$1/tests" "$repo/tests/wine"
