# shellcheck shell=bash disable=SC2154
# Turns the options into the contents of /etc/warpline. Both the laptop and the device source this
# file.
# shellcheck source=scripts/deploy/rtsp-listen.sh
source "$(dirname "${BASH_SOURCE[0]}")/rtsp-listen.sh"

# `plain_text FILE` prints the file without the byte order mark and carriage returns that some
# editors add.
plain_text() { LC_ALL=C sed $'1s/^\xef\xbb\xbf//; s/\r$//' "$1"; }

# `toml_value FILE KEY` prints the value of a top-level string, number or boolean.
toml_value() {
    local line gap='[[:space:]]*' mark=$'\xef\xbb\xbf'
    local key="^${gap}[\"']?$2[\"']?$gap=$gap" table="^$gap\\["
    local basic=$key'"(([^"\]|\\.)*)"' literal="$key'([^']*)'" bare="$key([^#[:space:]]*)"
    [[ -f $1 ]] || return 0
    while IFS= read -r line || [[ -n $line ]]; do
        line=${line#"$mark"}
        if [[ $line =~ $table ]]; then
            break
        elif [[ $line =~ $basic ]]; then
            # `read` without -r removes the backslash escapes.
            # shellcheck disable=SC2162
            IFS= read line <<<"${BASH_REMATCH[1]}"
            printf '%s\n' "$line"
        elif [[ $line =~ $literal || $line =~ $bare ]]; then
            printf '%s\n' "${BASH_REMATCH[1]}"
        fi
    done <"$1"
}

# `set_key FILE KEY VALUE` sets a top-level string, or removes the key if VALUE is empty. All other
# lines stay as they are.
set_key() {
    local line='' text
    [[ $(toml_value "$1" "$2") != "$3" ]] || return 0
    [[ -z $3 ]] || line="$2 = \"$(printf '%s\n' "$3" | sed 's/[\\"]/\\&/g')\""
    text=$(plain_text "$1" | LINE=$line LC_ALL=C awk -v key="$2" -v q="'" '
        /^[ \t]*\[/ { tables = 1 }
        !tables && $0 ~ "^[ \t]*[\"" q "]?" key "[\"" q "]?[ \t]*=" {
            found = 1
            if (ENVIRON["LINE"] == "") next
            $0 = ENVIRON["LINE"]
        }
        { lines[++count] = $0 }
        END {
            if (!found) print ENVIRON["LINE"]
            for (i = 1; i <= count; i++) print lines[i]
        }')
    printf '%s\n' "$text" >"$1"
}

# `env_value DIR KEY [INSTANCE]` prints the value that DIR/warpline.env, or an instance's file, gives
# to WARPLINE_KEY.
env_value() {
    local file=$1/${3:-warpline}.env gap='[[:space:]]*'
    [[ -s $file ]] || return 0
    # Deleting the zero bytes and the byte order mark turns ASCII text in UTF-16 into plain ASCII.
    LC_ALL=C tr -d '\000\376\377' <"$file" | plain_text /dev/stdin |
        { LC_ALL=C grep -ai "^$gap\(export[[:space:]]\)\{0,1\}${gap}WARPLINE_$2$gap=" || true; } |
        LC_ALL=C sed -e "s/^[^=]*=$gap//" -e "s/$gap\$//" -e "s/^[\"']\(.*\)[\"']\$/\1/" | tail -n 1
}

# `setting DIR KEY [INSTANCE]` prints the value that the service will see. warpline.env overrides
# warpline.toml.
setting() {
    local value
    value=$(env_value "$@")
    if [[ -n $value ]]; then printf '%s\n' "$value"; else toml_value "$1/${3:-warpline}.toml" "$2"; fi
}

# Prints the input to use when none is given. device/service.sh and flash.sh override this default.
pick_input() { echo /dev/video0; }

# `copy_config DIR` copies the --config file into DIR, with the files that it names by a relative
# path.
copy_config() {
    local key name from
    from=$(dirname "$config")
    plain_text "$config" >"$1/warpline.toml"
    for key in lens token_file watch_token_file; do
        name=$(toml_value "$1/warpline.toml" "$key")
        [[ $key != lens ]] || name=${name%%,*}
        [[ $name != /* && -f $from/$name ]] || continue
        [[ /$name != */../* ]] || die "$config: $key names $name, outside its folder; put that file beside it"
        mkdir -p "$(dirname "$1/$name")"
        cat "$from/$name" >"$1/$name"
    done
}

# `stage_token DIR` installs the --token-file. Without one, it keeps the existing authentication
# settings, or else generates a token.
stage_token() {
    local file=$1/warpline.toml
    if [[ -n $token_file ]]; then
        plain_text "$token_file" >"$1/token"
        set_key "$file" token ''
        [[ $(toml_value "$file" no_auth) != true ]] || set_key "$file" no_auth ''
    elif [[ -n $(setting "$1" token)$(setting "$1" token_file) || $(setting "$1" no_auth) == true ]]; then
        [[ $(setting "$1" token_file) == token ]] || return 0
    fi
    [[ -s $1/token ]] || { od -An -N16 -tx1 /dev/urandom | tr -d ' \n' && echo; } >"$1/token"
    set_key "$file" token_file token
}

# `stage_settings DIR` applies the options on top of the settings in DIR, which may be empty. Every
# file gets mode 0640, and the caller must make root:warpline their owner.
stage_settings() {
    local file=$1/warpline.toml key value former_input former_listen kept_rtsp
    mkdir -p "$1"
    [[ -f $file ]] || : >"$file"
    former_input=$(toml_value "$file" input) former_listen=$(setting "$1" listen)
    kept_rtsp=$(toml_value "$file" rtsp_listen)
    # Settings that name neither a camera nor an address have never been in use. Only they gain a
    # port.
    [[ -n $former_listen$(setting "$1" input) || (-n $kept_rtsp && $kept_rtsp != "127.0.0.1:$rtsp_port") ]] || kept_rtsp=new
    [[ -z $config ]] || copy_config "$1"
    if [[ -n $calibration ]]; then
        cat "$calibration" >"$1/${calibration##*/}"
        # A lens setting that already names this file is kept, because it may also choose a camera
        # or a model in it.
        value=$(toml_value "$file" lens)
        value=${value%%,*}
        [[ ${value#./} == "${calibration##*/}" ]] || set_key "$file" lens "./${calibration##*/}"
    fi
    for key in input lens mount layout listen; do
        [[ -n ${!key} ]] || continue
        [[ -z $(env_value "$1" "$key") ]] || die "warpline.env sets $key, which would override --$key; remove it there"
        set_key "$file" "$key" "${!key}"
    done
    if [[ -z $(setting "$1" input) ]]; then
        value=$former_input
        [[ -n $value ]] || value=$(pick_input) || exit
        set_key "$file" input "$value"
    fi
    [[ -n $(setting "$1" listen) ]] || set_key "$file" listen 0.0.0.0:8080
    stage_rtsp_listen "$1" "$kept_rtsp" "$former_listen"
    stage_token "$1"
    find "$1" -type f -exec chmod 640 {} +
}
