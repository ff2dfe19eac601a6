# shellcheck shell=bash disable=SC2154
# Checks the settings on the laptop, with a `warpline check` that is already there, and keeps a list
# of what only the board can tell.

unchecked=''
not_checked() { unchecked+="  - $*"$'\n'; }
print_unchecked() { [[ -z $unchecked ]] || printf 'not checked:\n%s' "$unchecked"; }

# `version_of COMMAND...` prints warpline's version, and fails unless the command is a warpline that runs here.
version_of() { { "$@" --version </dev/null | sed -n 's/^warpline \([0-9]\)/\1/p' | grep .; } 2>/dev/null; }

# Sets $checker to the package's own program if that runs here, by itself or under an emulator.
find_packaged_checker() {
    local program=$work/package/usr/bin/warpline libraries
    [[ -x $program ]] || return 1
    checker_name="the package's own warpline" checker=("$program")
    ! version_of "${checker[@]}" >/dev/null || return 0
    for libraries in "$tools"/rust-*/aarch64-conda-linux-gnu/sysroot /usr/aarch64-linux-gnu; do
        checker=("$(command -v qemu-aarch64-static)" -L "$libraries" "$program")
        ! version_of "${checker[@]}" >/dev/null || return 0
    done
    checker=()
    return 1
}

# Sets $checker to the command that judges the settings, or to nothing. Of the programs that are
# installed or built, it takes the newest that has this checkout's version, or else the first.
find_checker() {
    local program version best='' target=${CARGO_TARGET_DIR:-$repo/target}
    checker=() checker_version=''
    [[ $check_with != none ]] || return 0
    if [[ -n $check_with ]]; then
        best=$(command -v -- "$check_with") || best=./$check_with
        checker_version=$(version_of "$best") || die "--check-with: $check_with is not a warpline that runs here"
    elif find_packaged_checker; then
        return
    else
        for program in "$(command -v warpline)" "$target"/{release,debug,smoke}/warpline "$repo/dist/warpline-$(uname -m)"; do
            version=$(version_of "$program") || continue
            [[ -z $best || ($version == "$checker_version" && $program -nt $best) ||
                ($version == "$checkout_version" && $checker_version != "$version") ]] || continue
            best=$program checker_version=$version
        done
        [[ -n $best ]] || return 0
    fi
    [[ $best == /* ]] || best=$PWD/$best
    checker=("$best") checker_name="warpline $checker_version at $best"
    [[ $checker_version == "$package_version" ]] || not_checked "whatever differs between warpline $checker_version and the package's $package_version"
}

# `doubt MESSAGE` is for what a new board would refuse, but one that is in use may accept. A real run
# over ssh leaves the verdict to the board, which undoes a change that fails.
doubt() {
    [[ $action == install && -z $dry_run ]] || die "$1"
    say "warning: $1"
}

# `stand_in_for_missing_files DIR` refuses or notes each file that DIR's settings name and DIR lacks.
# It gives `check` a stand-in for each, so that the other settings are still judged.
stand_in_for_missing_files() {
    local offset key path
    named_files "$1/warpline.toml" "$1" >"$work/named"
    while IFS=$'\t' read -r offset key path; do
        if [[ $path == [/~]* ]]; then
            not_checked "$path, which $key names and which must be on the board"
        elif [[ -e $1/$path ]]; then
            continue
        else
            doubt "$key names $path, which is not here. Put it beside the settings or, if the board has it, write /etc/warpline/$path"
        fi
        case $key in
            input) variables+=(WARPLINE_INPUT=/dev/video0) ;;
            lens) variables+=('WARPLINE_LENS=equidistant,fov=180') ;;
            *token_file)
                echo "stand-in-for-$key" >"$work/$key"
                replace_path "$1/warpline.toml" "$offset" "$path" "$work/$key"
                ;;
            *)
                echo 0 >"$work/stand-in"
                replace_path "$1/warpline.toml" "$offset" "$path" "$work/stand-in"
                lacks_formula=1
                ;;
        esac
    done <"$work/named"
}

# `check_unit_limits DIR` checks what warpline accepts, but its hardened unit does not allow.
check_unit_limits() {
    local key value port
    port=$(split_address "$(setting "$1" listen)" 8080) port=${port#* }
    [[ ! $port =~ ^[1-9][0-9]{0,3}$ ]] || ((port >= 1024)) ||
        doubt "listen has port $port, and the service has no privilege for a port below 1024; choose one such as 8080"
    toml_values "$1/warpline.toml" | while IFS=$'\t' read -r _ key value; do
        [[ $key != output || $value == [/~-]* || $value == *://* ]] ||
            say "warning: the output $value lies in /etc/warpline, where the service cannot write; start it with /var/lib/warpline/"
    done
}

# `as_in_given_file MESSAGE DIR` makes a message speak of the --config file, to whose top the options
# have added lines.
as_in_given_file() {
    local message=$1 numbered='^(.*warpline\.toml: line )([0-9]+)(.*)$' added
    if [[ -n $config && $message =~ $numbered ]]; then
        added=$(($(grep -ac '' "$2/warpline.toml") - $(grep -ac '' "$config" || true)))
        message=${BASH_REMATCH[1]}$((BASH_REMATCH[2] - added))${BASH_REMATCH[3]}
    fi
    [[ $message != *warpline.toml:\ * ]] || message=${message%%warpline.toml: *}${config:+$config_name: }${message#*warpline.toml: }
    printf '%s\n' "$message"
}

# `run_checker DIR` runs `warpline check` there with $variables alone, and leaves its report in $work/checked.
run_checker() {
    local status=0 error not_ours='^$'
    # The script itself has added this key, which an older warpline would refuse.
    [[ $("${checker[@]}" check --help 2>&1 </dev/null) == *rtsp-listen* ]] || set_key "$1/warpline.toml" rtsp_listen ''
    (cd "$1" && env -i "PATH=$PATH" "${variables[@]}" "${checker[@]}" check -c warpline.toml) </dev/null >"$work/checked" 2>"$work/said" ||
        status=$?
    error=$(sed -n '/^error: /,$p' "$work/said")
    error=$(as_in_given_file "${error#error: }" "$1")
    if ((status == 0)); then
        # Over ssh, a lens that this run does not name is the board's own.
        [[ $action != install || -n $config$lens$calibration ]] || not_ours='^warning: lens'
        grep '^warning: ' "$work/said" | grep -v "$not_ours" >&2 || true
        say "the settings are valid, according to $checker_name"
    elif ((status > 2)); then
        not_checked "the settings, because $checker_name ended with status $status"
    elif [[ -n $lacks_formula && $error =~ (^|:\ )(setup\.)?view ]]; then
        not_checked "the views and the outputs, which depend on a formula that only the board has"
    elif [[ $error == *'unknown key'* && ${checker_version:-$checkout_version} != "$checkout_version" && $checker_version != "$package_version" &&
        $error != *'did you mean'* ]]; then
        not_checked "the settings, because $checker_name may be too old for them: $error"
    else
        error=${error:-$(<"$work/said")}
        [[ ${checker_version:-$package_version} == "$package_version" ]] ||
            error+=$'\n'"  if the package's version, $package_version, does accept them, add --check-with none"
        die "the board would refuse these settings, according to $checker_name:"$'\n'"  $error"
    fi
}

# `check_settings DIR` refuses staged settings that the board would refuse. DIR itself stays as it is.
check_settings() {
    local copy=$work/checked-settings variables=(HOME=/var/lib/warpline) lacks_formula='' name
    cp -R "$1" "$copy"
    if [[ -f $1/warpline.env ]]; then
        for name in $(edited_text "$1/warpline.env" | sed -n 's/^ *\(export  *\)\{0,1\}WARPLINE_\([A-Z0-9_]*\) *=.*/\2/p'); do
            variables+=("WARPLINE_$name=$(env_value "$1" "$name")")
        done
    fi
    check_unit_limits "$copy"
    stand_in_for_missing_files "$copy"
    find_checker
    if ((${#checker[@]})); then
        run_checker "$copy"
    elif [[ $check_with == none ]]; then
        not_checked "the settings and the contents of their files, because of --check-with none"
    else
        not_checked "the settings and the contents of their files, because no warpline that runs here is installed or built;" \
            "\`cargo build\` makes one for \`warpline check\`"
    fi
    [[ -n $package ]] || not_checked "that the package builds; scripts/build-deb.sh builds it ahead"
    not_checked "the camera, the GPU and the disks"
}
