# Shared by the scripts beside it, which run from the top of the checkout.
set -eu

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs only the Debian packages that are missing.
need_packages() {
    missing=
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    echo "Installing:$missing"
    as_root apt-get update -qq
    # shellcheck disable=SC2086
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
}

# pymilter is compiled against libmilter as it is installed.
BUILD_TOOLS="python3-venv python3-dev gcc libc6-dev libmilter-dev"
need_build_tools() {
    need_packages $BUILD_TOOLS
    "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
        echo "Hamwise needs Python 3.11 or later; set PYTHON to one" >&2
        exit 1
    }
    # pymilter 1.0.5 is not valid C23, which new compilers default to.
    export CFLAGS="${CFLAGS:--O2} -std=gnu17"
}

# Installs the checkout into .venv, with the given extra.
need_venv() {
    need_build_tools
    [ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
    if ! cmp -s pyproject.toml ".venv/installed-$1"; then
        echo "Installing Python packages into .venv"
        .venv/bin/pip install --quiet --use-pep517 --editable ".[$1]"
        cp pyproject.toml ".venv/installed-$1"
    fi
}
