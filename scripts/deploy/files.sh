# shellcheck shell=bash disable=SC2154,SC2034
# Finds the files that the settings and the options name, and gathers them for /etc/warpline.

trim() { local text=${1#"${1%%[![:space:]]*}"}; printf '%s\n' "${text%"${text##*[![:space:]]}"}"; }

# `local_path PATH FOLDER` prints where a path from settings in FOLDER is on this machine.
local_path() {
    case $1 in
        /*) printf '%s\n' "$1" ;;
        \~/*) printf '%s\n' "${HOME:-}${1#\~}" ;;
        *) printf '%s\n' "$2/$1" ;;
    esac
}

# Succeeds for a path in a system folder. That means the board's file, even if this machine has one too.
is_system_path() { [[ $1 =~ ^/(dev|etc|proc|run|sys|usr|var/lib)/ ]]; }

# `spec_path KEY SPEC FOLDER` prints the path that a lens or an input starts with, if it has one. As
# in warpline, a name that exists is taken whole, with its commas.
spec_path() {
    local path=$2 word
    word=$(trim "${2%%,*}")
    [[ $1 != input || ! $word =~ ^([Dd][Ee][Mm][Oo]|-|/dev/.*|[Gg][Ss][Tt]:.*|[A-Za-z0-9]+://.*)$ ]] || return 0
    while [[ $path == *,* && ! -e $(local_path "$path" "$3") ]]; do path=${path%,*}; done
    path=$(trim "$path")
    # Any other word is the name of a lens model, or a misspelt one.
    if [[ $1 == input || $word == */* || ($word == *.* && $word != *=*) || -f $3/$path ]]; then printf '%s\n' "$path"; fi
}

# `named_files FILE FOLDER` prints "OFFSET KEY PATH", with tabs, for each file that the settings read.
# The last comes first, so that replacing one path leaves the other offsets true.
named_files() {
    local offset key value path formula=$'(^|,) *([Mm][Aa][Pp]|[Cc][Oo][Ll][Oo][Rr]) *= *(" *@[^"]*|\' *@[^\']*|@[^,]*)(.*)'
    toml_values "$1" | sort -rn | while IFS=$'\t' read -r offset key value; do
        key=${key#setup.} path=''
        case ${key//-/_} in
            lens | input) path=$(spec_path "$key" "$value" "$2") ;;
            token_file | watch_token_file) path=$value ;;
            views.*.map | views.*.color) [[ $value != @* ]] || path=$(trim "${value#@}") ;;
            view)
                while [[ $value =~ $formula ]]; do
                    value=${BASH_REMATCH[4]}
                    printf '%s\t%s\t%s\n' "$offset" view "$(trim "${BASH_REMATCH[3]#*@}")"
                done
                ;;
        esac
        [[ -z $path ]] || printf '%s\t%s\t%s\n' "$offset" "${key//-/_}" "$path"
    done
}

# `replace_path FILE OFFSET OLD NEW` replaces the first OLD at or after a byte offset.
replace_path() (
    LC_ALL=C
    text=$(<"$1") rest=${text:$2}
    [[ $rest == *"$3"* ]] || die "the path $3 is written with escapes; put it in single quotes in the settings"
    printf '%s\n' "${text:0:$2}${rest%%"$3"*}$4${rest#*"$3"}" >"$1"
)

# `copy_file KEY FROM TO` copies a file, or an input's folder of pictures, into $site_files.
copy_file() {
    local to=$site_files/$3 folder
    folder=$(dirname "$to")
    mkdir -p "$folder"
    if [[ -d $2 ]]; then
        mkdir -p "$to"
        find -L "$2/" -maxdepth 1 -type f ! -name '.*' -exec cp {} "$to" \; && return
    elif [[ $1 == *token_file ]]; then
        edited_text "$2" >"$to" && return
    else
        # NumPy saves a calibration as several small files, which warpline finds beside the one that is named.
        [[ $1 != lens || $2 != *.[Nn][Pp][Yy] ]] ||
            find -L "$(dirname "$2")" -maxdepth 1 -type f -iname '*.npy' -size -128 -exec cp -f {} "$folder" \;
        rm -f "$to"
        cat "$2" >"$to" && return
    fi
    die "$2 cannot be copied for the board; check its owner, and the free space in /tmp"
}

# `gather_file KEY PATH FOLDER` gathers a file if this machine has it, and prints its path for the
# board. A path that would lead out of /etc/warpline, or onto the service's own files, is changed.
gather_file() {
    local from to=$2
    from=$(local_path "$2" "$3")
    if ! is_system_path "$2" && [[ -f $from || ($1 == input && -d $from) ]]; then
        if [[ $2 =~ ^[/~]|(^|/)\.\.(/|$)|^(\./)*(\.|warpline\.toml|warpline\.env|recovery\.conf|rtsp-password)?$ ||
            (${2#./} == token && $1 != token_file) ]]; then
            to=files/$(dirname -- "$2" | cksum | cut -d ' ' -f 1)/$(basename -- "$2")
            [[ ! -d $from ]] || to=files/$(printf %s "$2" | cksum | cut -d ' ' -f 1)
            say "$2 goes to the board as /etc/warpline/$to"
        fi
        copy_file "$1" "$from" "$to" || exit
    fi
    printf '%s\n' "$to"
}

# Fills $site_files with every file that must travel, and points $config, $token_file, $lens and
# $input at the copies. Each is read only once, because it may be a pipe.
gather_files() {
    local offset key path new folder
    site_files=$work/files
    mkdir "$site_files"
    if [[ -n $config ]]; then
        folder=$(dirname -- "$config") config_name=$config
        edited_text "$config" >"$work/warpline.toml"
        config=$work/warpline.toml
        named_files "$config" "$folder" >"$work/named"
        while IFS=$'\t' read -r offset key path; do
            [[ $key != input || -z $input ]] || continue
            new=$(gather_file "$key" "$path" "$folder")
            [[ $new == "$path" ]] || replace_path "$config" "$offset" "$path" "$new"
        done <"$work/named"
    fi
    [[ -z $calibration ]] || copy_file lens "$calibration" "${calibration##*/}"
    for key in input lens; do
        [[ -n ${!key} && ($key == input || -z $calibration) ]] || continue
        path=$(spec_path "$key" "${!key}" .)
        [[ -n $path ]] || continue
        new=$(gather_file "$key" "$path" .)
        printf -v "$key" %s "$new${!key#*"$path"}"
    done
    if [[ -n $token_file ]]; then
        edited_text "$token_file" >"$work/token"
        grep -q '[[:graph:]]' "$work/token" || die "$token_file holds no token"
        token_file=$work/token
    fi
}

# Prints a line of a dry run's plan for each file that travels.
list_site_files() { (cd "$site_files" && find . -type f | sort | sed 's,^\./\(.*\),copy \1 to /etc/warpline,'); }
