# shellcheck shell=bash disable=SC2154
# Fetches and sets up what runs Windows programs on Linux, for the `wine` suite. Needs tools.sh and toolchain.sh.

# Prints the folder of a static libavcodec for Windows, which the stand-in for NVDEC decodes with. No distribution
# ships one, so Debian's source is compiled with nothing but the two decoders.
need_mingw_avcodec() {
    local folder=$tools/avcodec-mingw
    if [[ ! -e $folder/complete ]]; then
        say "building libavcodec for Windows"
        rm -rf "$folder"
        mkdir -p "$folder"/source/lists/partial
        (cd "$folder/source" && unpack_debian_source ffmpeg && cd ffmpeg-*/ &&
            ./configure --prefix="$folder" --cross-prefix=x86_64-w64-mingw32- --target-os=mingw32 --arch=x86_64 \
                --disable-{all,autodetect,asm,debug} --enable-avcodec --enable-decoder=h264,hevc --optflags=-O1 &&
            make -j"$(nproc)" install) >"$folder/log" 2>&1 || { tail "$folder/log" >&2; return 1; }
        rm -rf "$folder/source"
        touch "$folder/complete"
    fi
    echo "$folder"
}

# Unpacks a package's upstream source in the present folder. apt's own lists are left alone.
unpack_debian_source() {
    local apt=(apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$PWD/lists"
        -o Dir::Cache="$PWD")
    # shellcheck disable=SC2016
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Label: Debian' | sort -u >sources.list
    "${apt[@]}" update && "${apt[@]}" source --download-only "$1" && tar -xf "$1"_*.orig.tar.xz
}

# Prints the folder of an ffmpeg.exe. It is the build that `winget install Gyan.FFmpeg` gives, as imageio packs it.
need_windows_ffmpeg() {
    local folder=$tools/ffmpeg-7.1-windows
    if [[ ! -e $folder/ffmpeg.exe ]]; then
        say "fetching ffmpeg for Windows"
        rm -rf "$folder"
        install_for_windows 3.11 "$folder" --no-deps imageio-ffmpeg==0.6.0 || return 1
        mv "$folder"/imageio_ffmpeg/binaries/ffmpeg-*.exe "$folder/ffmpeg.exe" || return 1
    fi
    echo "$folder"
}

# `need_windows_python VERSION NUMPY` prints the folder of that Python, with that NumPy and with pytest.
need_windows_python() {
    local conda folder=$tools/python-$1-windows
    if [[ ! -e $folder/complete ]]; then
        conda=$(find_conda) || return 1
        say "fetching Python $1 for Windows"
        rm -rf "$folder"
        CONDA_OVERRIDE_WIN=10 one_at_a_time conda "$conda" create -q -y -p "$folder" --platform win-64 --override-channels \
            -c conda-forge "python=$1" >/dev/null || return 1
        # On Linux, conda puts pip in a second folder, which Wine would take for Lib.
        rm -rf "${folder:?}/lib"
        install_for_windows "$1" "$folder/Lib/site-packages" "numpy==$2" pytest==8.3.5 colorama exceptiongroup tomli \
            mpmath || return 1
        touch "$folder/complete"
    fi
    echo "$folder"
}

# `install_for_windows VERSION FOLDER PACKAGE...` installs wheels for a Windows Python, with this machine's pip.
install_for_windows() {
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install -q --disable-pip-version-check --no-compile --target "$2" \
        --no-warn-conflicts --python-version "$1" --platform win_amd64 --only-binary :all: "${@:3}" >&2
}

# `start_wine FOLDER` makes a Windows 10 there, which later commands use. `wineserver -k` ends its programs alone.
start_wine() {
    # Without .NET and a browser engine, Wine downloads nothing. Python brings Microsoft's own C library.
    export WINEPREFIX=$1 WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=;ucrtbase=n,b' LC_ALL=C.UTF-8
    unset DISPLAY
    mkdir -p "$WINEPREFIX"
    wineserver --persistent
    # Wine's services would keep a test's pipes open if its program had started them.
    wine winecfg -v win10 </dev/null >/dev/null 2>&1
    x86_64-w64-mingw32-gcc -shared "$repo/tests/wine/bcryptprimitives.c" -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
}
