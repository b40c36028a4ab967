# Sourced by scripts/byline and scripts/test, with $root set to the checkout.
# Everything is installed inside the checkout, so nothing needs root.

venv="$root/.venv"
tools="$root/.tools"

say() { printf '%s\n' "$*" >&2; }

pinned() { grep "^$1==" "$root/constraints.txt"; }

# Leaves uv in $1/bin, by the first means that this machine has.
download_uv() {
    if python3 -m pip --version >/dev/null 2>&1; then
        python3 -m pip install --quiet --target "$1" "$(pinned uv)"
    elif python3 -m venv "$1" >/dev/null 2>&1; then
        "$1/bin/python" -m pip install --quiet "$(pinned uv)"
    else
        installer="https://astral.sh/uv/$(pinned uv | cut -d= -f3)/install.sh"
        { curl -fsSL "$installer" || wget -qO- "$installer"; } | UV_UNMANAGED_INSTALL="$1/bin" sh
    fi
}

find_uv() {
    uv=$(command -v uv) && return
    uv="$tools/uv"
    [ -x "$uv" ] && return
    say "Fetching uv..."
    mkdir -p "$tools"
    scratch=$(mktemp -d "$tools/fetch.XXXXXX")
    if download_uv "$scratch" >"$scratch.log" 2>&1 && [ -x "$scratch/bin/uv" ]; then
        mv "$scratch/bin/uv" "$uv"
    else
        cat "$scratch.log" >&2
        say "Could not fetch uv. Install it (https://docs.astral.sh/uv/) and run this again."
    fi
    rm -rf "$scratch" "$scratch.log"
    [ -x "$uv" ]
}

# Prints the Python to make .venv with. One that was compiled without optimizations, as pyenv's are,
# is much slower than the system's, so the system's is taken if it is of the same minor version.
choose_python() {
    found=$("$uv" python find --system '>=3.11' 2>/dev/null) || { echo '>=3.11'; return; }
    "$found" -I -c '
import os, sys, sysconfig
system = "/usr/bin/python%d.%d" % sys.version_info[:2]
is_optimized = "--enable-optimizations" in (sysconfig.get_config_var("CONFIG_ARGS") or "")
print(system if os.path.exists(system) and not is_optimized else sys.executable)'
}

# install NAME [ARGUMENT...]: brings .venv up to date, unless it already is for NAME.
install() {
    stamp="$venv/.installed-$1"
    shift
    wanted=$({ echo "$root"; cat "$root/pyproject.toml" "$root/constraints.txt"; } | cksum)
    [ -x "$venv/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    find_uv
    say "Installing Byline's dependencies in $venv..."
    (
        cd "$root"
        [ -x .venv/bin/python ] ||
            "$uv" venv --quiet --allow-existing --python "$(choose_python)" .venv
        "$uv" pip install --quiet --compile-bytecode --python .venv \
            --constraints constraints.txt --editable . "$@"
        # An editable install compiles none of its own files.
        .venv/bin/python -m compileall -q src
    ) >&2 </dev/null
    echo "$wanted" >"$stamp"
}
