# shellcheck shell=bash disable=SC2154
# Decides where warpline's own RTSP server listens, so that it never competes for a port with
# MediaMTX or with another camera's service. Both the laptop and the device source this file.

rtsp_port=8554

# `split_address ADDRESS DEFAULT_PORT` prints "HOST PORT" as warpline reads the address, with an
# IPv6 host in brackets. It prints nothing if the address is empty or `off`.
split_address() {
    local text=${1#*://} pair='^(\[.*\]|[^:]*):([0-9]+)$' host port=$2
    text=${text%/}
    if [[ -z $text || $text == [Oo][Ff][Ff] ]]; then
        return
    elif [[ $text != *[!0-9]* ]]; then
        host=127.0.0.1 port=$text
    elif [[ $text =~ $pair ]]; then
        host=${BASH_REMATCH[1]:-0.0.0.0} port=${BASH_REMATCH[2]}
    elif [[ $text == [!\[]*:* || $text == :* ]]; then
        host="[$text]"
    else
        host=$text
    fi
    [[ $host != localhost ]] || host=127.0.0.1
    echo "$host $port"
}

host_of() { local parts; parts=$(split_address "$1" 0); echo "${parts% *}"; }
rtsp_port_of() { local parts; parts=$(split_address "$1" $rtsp_port); echo "${parts#* }"; }

# Succeeds if the package is from before the RTSP server, and so would refuse rtsp_listen. Its
# packaged settings, $packaged_settings, then describe only `listen`.
predates_rtsp() { grep -qs '^#listen' "${packaged_settings:-}" && ! grep -q rtsp_listen "$packaged_settings"; }

# `port_holder DIR PORT HOST` prints what else on this device is set up to serve on PORT, if
# anything.
port_holder() {
    local file name
    if [[ $2 == "$rtsp_port" && (-n $with_mediamtx || -d ${mediamtx:-}) ]]; then
        echo MediaMTX
        return
    fi
    if [[ $(split_address "$(setting "$1" listen)" 8080) == "$3 $2" ]]; then
        echo "the web page"
        return
    fi
    for file in "$1"/*.toml; do
        name=${file##*/} name=${name%.toml}
        [[ $name != warpline && $(rtsp_port_of "$(setting "$1" rtsp_listen "$name")") == "$2" ]] || continue
        echo "the camera in $name.toml"
        return
    done
    if grep -Eqs "^[^#]*rtsp://([^/]*@)?(127\.0\.0\.1|localhost):$2/" "$1"/warpline.{toml,env}; then
        echo "the server that the settings read from or publish to"
    fi
}

# `stage_rtsp_listen DIR KEPT FORMER_LISTEN` sets rtsp_listen in DIR. KEPT is the value to go on
# with unless the user names another: the former one, or `new` for a new deployment.
stage_rtsp_listen() {
    local file=$1/warpline.toml variable named=$rtsp_listen value port holder host
    variable=$(env_value "$1" rtsp_listen) host=$(host_of "$(setting "$1" listen)")
    [[ -z $variable || -z $named ]] || die "warpline.env sets rtsp_listen, which would override --rtsp-listen; remove it there"
    [[ -n $named || -z $config ]] || named=$(toml_value "$file" rtsp_listen)
    value=${variable:-${named:-$2}}
    if [[ -n $variable$named ]]; then
        :
    elif [[ $value == new ]]; then
        value=$host:$rtsp_port
    elif [[ $(host_of "$value") == "$(host_of "${3:-localhost}")" && $(host_of "$value") != "$host" ]]; then
        # RTSP moves with `listen`, so that closing the page to the network closes the streams too.
        value=$host:$(rtsp_port_of "$value")
    fi
    port=$(rtsp_port_of "$value")
    if predates_rtsp; then
        [[ -z $port || -z $variable$named ]] || die "this package has no RTSP server; leave rtsp_listen out, or use --with-mediamtx"
        value=''
    elif [[ -n $port ]]; then
        holder=$(port_holder "$1" "$port" "$(host_of "$value")")
        if [[ -n $holder && -n $variable$named ]]; then
            die "rtsp_listen cannot have port $port, which is for $holder; give it another, such as $host:$((port + 1)), or off"
        elif [[ $holder == MediaMTX || (-n $holder && $2 == new) ]]; then
            [[ $holder == MediaMTX && $2 == new ]] ||
                say "port $port is for $holder, so warpline's own RTSP server is off; --rtsp-listen $host:$((port + 1)) turns it on"
            value=''
        fi
    fi
    [[ -n $variable ]] || set_key "$file" rtsp_listen "$value"
}
