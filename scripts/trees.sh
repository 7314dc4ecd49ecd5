# Debian systems in folders, in which to build and test the package. They are kept; remove $TREES to get newer ones.
TREES=${TREES:-/var/cache/hamwise-trees}

[ "$(id -u)" = 0 ] || { echo "Making a Debian tree needs root; run this with sudo" >&2; exit 1; }
need_packages debootstrap systemd-container >&2

# Runs a command in a tree, which reaches apt's and pip's servers as this machine does.
in_tree() {
    tree=$1
    shift
    for name in http_proxy https_proxy no_proxy PIP_INDEX_URL; do
        if printenv $name >/dev/null; then set -- "--setenv=$name" "$@"; fi
    done
    systemd-nspawn --quiet --register=no --keep-unit --pipe --directory="$tree" --hostname=mx \
        --bind-ro=/etc/ssl/certs/ca-certificates.crt:/run/ca.crt --setenv=PIP_CERT=/run/ca.crt \
        --setenv=DEBIAN_FRONTEND=noninteractive "$@" </dev/null
}

# need_tree RELEASE NAME PACKAGE... makes $TREES/RELEASE-NAME, a minimal system with those packages.
need_tree() {
    wanted=$TREES/$1-$2 suite=$1
    shift 2
    [ ! -d "$wanted" ] || return 0
    echo "Making $wanted"
    rm -rf "$wanted.new"
    mkdir -p "$wanted.new"
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    eval "$(apt-config shell http_proxy Acquire::http::Proxy)"
    [ -z "${http_proxy:-}" ] || export http_proxy
    debootstrap --variant=minbase --include=ca-certificates "$suite" "$wanted.new" $mirror >/dev/null
    in_tree "$wanted.new" sh -ec 'echo "postfix postfix/mailname string example.org" | debconf-set-selections
        apt-get install -y -qq --no-install-recommends "$@" && apt-get clean' - "$@" >/dev/null
    mv "$wanted.new" "$wanted"
}
