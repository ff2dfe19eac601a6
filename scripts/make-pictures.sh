#!/usr/bin/env bash
# Renders the pictures in docs/pictures/ from the demo scene. Set WARPLINE_BIN to use an existing
# binary instead of making a release build.
set -euo pipefail
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "$0")/lib/tools.sh"
# shellcheck source=scripts/lib/browser.sh
source "$repo/scripts/lib/browser.sh"

have montage || need_packages imagemagick fonts-dejavu-core || die "needs ImageMagick"
if [[ -z ${WARPLINE_BIN:-} ]]; then
    cargo build --release --manifest-path "$repo/Cargo.toml"
fi
binary=$(realpath "${WARPLINE_BIN:-$repo/target/release/warpline}")
pictures=$repo/docs/pictures
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$pictures"
cd "$scratch"

# `draw FOLDER FLAGS...` runs warpline and writes one PNG for each view.
draw() { RUST_LOG=warn "$binary" run --backend cpu -o "$1/{view}.png" "${@:2}"; }
# `room FOLDER MOUNT FLAGS...` draws views of the demo room, seen from a camera on that mount.
room() { draw "$1" -i "demo,mount=$2" "${@:3}"; }
# `sheet FILE TILES GEOMETRY PICTURES...` arranges pictures in a grid, and labels each with its
# name.
sheet() { montage -font DejaVu-Sans -pointsize 13 -label %t "${@:4}" -tile "$2" -geometry "$3+4+4" -depth 8 "$1"; }
# `publish NAME SHEETS...` stacks the sheets into docs/pictures/NAME.jpg.
publish() { convert "${@:2}" -background white -gravity center -append -strip -quality 80 "$pictures/$1.jpg"; }

room top wall --view name=in,projection=source,size=320x320 --view name=out,fov=100,size=568x320
convert top/in.png -size 8x320 xc:white top/out.png +append top.png
publish before-after top.png

views=()
for view in source flat,fov=120 cylindrical equirect,fov=200 stereographic fisheye,fov=200; do
    size=288x192
    [[ $view != source ]] || size=192x192
    views+=(--view "name=${view%,*},projection=$view,size=$size")
done
room kinds wall "${views[@]}"
room kinds ceiling --view name=polar,projection=polar,size=880x220
sheet kinds.png 3x 288x192 kinds/{source,flat,cylindrical,equirect,stereographic,fisheye}.png
sheet polar.png 1x 880x220 kinds/polar.png
publish projections kinds.png polar.png

for mount in wall ceiling floor; do
    room "$mount" "$mount" --layout quad --view "name=$mount,projection=source,size=144x144"
    fourth=back
    [[ $mount != wall ]] || fourth=down
    sheet "$mount.png" 5x 176x132 "$mount"/{"$mount",left,front,right,"$fourth"}.png
done
publish mounts wall.png ceiling.png floor.png

room wide ceiling --layout panorama
room wide ceiling --layout double-panorama
sheet one.png 1x 880x220 wide/panorama.png
sheet two.png 2x 436x164 wide/{front,back}.png
publish panoramas one.png two.png

# The zone plate has rings that grow finer outwards, and reach a quarter of a cycle per pixel at the
# sides.
convert -size 800x800 xc: -colorspace Gray -fx '0.5+0.5*cos(pi*((i-399.5)^2+(j-399.5)^2)/1600)' -depth 8 plate.png
draw plate -i plate.png --lens pinhole,fov=90 \
    --view name=on,projection=source,size=200x200 --view name=off,projection=source,size=200x200,antialias=off
sheet plates.png 2x 200x200 plate/{on,off}.png
convert plates.png -colorspace Gray -strip "$pictures/zone-plate.png"

formulas=$repo/examples/formulas
views=(--view "name=untreated,size=216x144")
for name in spiral complex ripples; do
    views+=(--view "name=$name,size=576x384,color=@$formulas/render/$name.txt")
done
for name in gamma threshold heat; do
    views+=(--view "name=$name,size=216x144,color=@$formulas/color/$name.txt")
done
room made wall,size=512x512 "${views[@]}"
room made ceiling,size=640x640 --view "name=planet,pitch=-90,size=576x384,map=@$formulas/map/planet.txt" \
    --view "name=kaleidoscope,size=576x384,map=@$formulas/map/kaleidoscope.txt"
sheet renders.png 3x 288x192 made/{spiral,complex,ripples}.png
sheet maps.png 2x 360x240 made/{planet,kaleidoscope}.png
sheet colors.png 4x 216x144 made/{untreated,gamma,threshold,heat}.png
publish formulas renders.png maps.png colors.png

if browser=$(find_chromium) && (cd "$repo" && need_node_packages); then
    WARPLINE=$binary CHROMIUM=$browser node "$repo/tests/page/screenshots.js"
    convert step-?.png -resize 89% -bordercolor white -border 4x0 +append steps.png
    publish page page.png
    publish page-setup steps.png
else
    say "the page's screenshots are left as they are: they need Chromium and Node.js"
fi
