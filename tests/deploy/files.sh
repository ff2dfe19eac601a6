#!/usr/bin/env bash
# Tests that every file which the settings or the options name travels, with no warpline to find them.
set -euo pipefail
# shellcheck source=tests/deploy/helpers.sh
source "$(dirname "$0")/helpers.sh"

# `put FILE...` writes files that each hold their own name.
put() { for file; do mkdir -p "$(dirname "$file")" && echo "$file" >"$file"; done; }
arrived() { for file; do cmp "site/$file" "etc/$file" || die "$file stayed behind"; done; }
# `moved PREFIX FILE` expects a line that starts with PREFIX to go on with the path of a copy of FILE.
moved() {
    local path
    path=$(grep -F "$1files/" etc/warpline.toml | grep -o "files/[0-9]*/${2##*/}") || die "$1 is not changed: $(<etc/warpline.toml)"
    cmp "$2" "etc/$path"
}

travelling=(floor.txt 'a b/dim #1.txt' inline.txt dotted.txt listed.txt 'quoted,1.txt' long.txt café.txt pasted.txt 'clip,a=1.y4m' watch np/{K,D}.npy)
put "${travelling[@]/#/site/}" site/{commented.txt,label.txt,formula.txt}
cat >site/site.toml <<'EOF2'
Input = 'clip,a=1.y4m,range=full' # map = "@commented.txt"
lens = "np/K.npy,model=kb"
watch-token-file = "watch"
view = [
    "name=l,map=@listed.txt,yaw=3, color = \"@quoted,1.txt\"", # ]
]
views.dotted.map = "@dotted.txt"
views.inline = { size = [8, 8], presets = { a = { yaw = 1 } }, color = '@inline.txt' }
[views.floor]
map = "@floor.txt"
"COLOR" = '@ a b/dim #1.txt'
label = "@label.txt"
[views."long"]
color = """
map = "@formula.txt"
"""
map = '''
@long.txt
'''
[views.accent]
map = "@caf\u00e9.txt"
[setup.views.pasted]
map = "@pasted.txt"
EOF2
for encoding in UTF-8 UTF-16; do
    rm -rf etc
    sed 's/$/\r/' site/site.toml | iconv -f UTF-8 -t $encoding >site/saved.toml
    stage --config site/saved.toml || die "$encoding is refused"
    arrived "${travelling[@]}"
    [[ $(find etc -type f | wc -l) == $((${#travelling[@]} + 2)) ]] || die "too much travels: $(find etc -type f)"
    tail -n +4 etc/warpline.toml | diff site/site.toml - || die "the settings in $encoding were changed"
done
gives 0 'copy a b/dim #1.txt to /etc/warpline' --dry-run --check-with none --config site/site.toml a@b

# A path that leads out of the folder, or onto one of the service's files, is changed.
rm -r etc
put {one,two}/f.txt 'é & \1/lens.yaml' home/secret site/{token,pictures/{1,2}.jpg}
printf '%s\n' '# é' "lens = '$PWD/é & \\1/lens.yaml,camera=1'" 'token_file = "~/secret"' 'watch_token_file = "token"' 'input = "pictures"' \
    '[views.a]' 'map = "@../one/f.txt"' 'color = "@../two/f.txt"' '[views.b]' 'map = "@/etc/passwd"' >site/site.toml
HOME=$PWD/home stage --config site/site.toml || die "outside files are refused"
moved "lens = '" 'é & \1/lens.yaml'
moved 'token_file = "' home/secret
moved 'watch_token_file = "' site/token
moved 'map = "@' one/f.txt
moved 'color = "@' two/f.txt
arrived pictures/{1,2}.jpg
grep -qF "lens.yaml,camera=1'" etc/warpline.toml || die "the lens has lost its keys"
grep -qF '"@/etc/passwd"' etc/warpline.toml || die "a path in a system folder is not left to the board"

# Options name files too.
rm -r etc
stage --calibration site/np/K.npy --input "$PWD/site/floor.txt,range=full" || die "the options' files are refused"
cmp site/np/D.npy etc/D.npy
moved 'input = "' site/floor.txt
stage --config <(echo 'mount = "floor"') --token-file <(echo piped | iconv -t UTF-16)
[[ $(<etc/token) == piped && $(<etc/warpline.toml) == *'mount = "floor"'* ]] || die "a pipe is not read"

# A missing file stops a dry run. A real run leaves it to the board, which may have it from before.
make_package some.deb warpline arm64
printf '%s\n' '[views.a]' 'map = "@gone.txt"' >site/site.toml
gives 1 'views.a.map names gone.txt, which is not here' --dry-run --check-with none --config site/site.toml a@b
gives 1 'input names dmeo' --dry-run --check-with none --input dmeo a@b
gives 1 'lens names gone.yaml' --dry-run --check-with none --lens gone.yaml a@b
gives 0 '- /etc/warpline/gone.yaml, which lens names' --dry-run --check-with none --lens /etc/warpline/gone.yaml a@b
called_nothing
gives 1 'warning: views.a.map names gone.txt' --check-with none --package some.deb --config site/site.toml a@b
says 'ssh cannot reach'
