#!/usr/bin/env bash
# Makes the font of labels, src/backend/label/font.ttf, which is committed and embedded. It holds
# those letters of Noto Sans Mono Bold that src/optics/view/label.rs lists, without their hints.
set -euo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"

font=${1:-/usr/share/fonts/truetype/noto/NotoSansMono-Bold.ttf}
[[ -f $font ]] || need_packages fonts-noto-mono || die "$font is missing: pass the path of NotoSansMono-Bold.ttf"
fonttools=$(need_wheel fonttools 4.69.1) || die "cannot fetch fonttools: it needs pip"
cd "$repo"
ranges=$(sed -nE "s/^ *'.u\{([0-9a-f]+)\}'\.\.='.u\{([0-9a-f]+)\}',$/\1-\2/p" src/optics/view/label.rs | paste -sd,)
PYTHONPATH=$fonttools python3 -m fontTools.subset "$font" --unicodes="$ranges" --no-ignore-missing-unicodes \
    --no-hinting --layout-features= --drop-tables+=GDEF,GPOS,GSUB --name-IDs='*' --output-file=src/backend/label/font.ttf
