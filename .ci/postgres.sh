#!/bin/sh
# A throwaway PostgreSQL on loopback, for tests. It trusts the user `postgres` without a password.
#
#   postgres.sh start DIR PORT   creates the cluster in DIR if need be, starts it and prints its URL
#   postgres.sh restart DIR      stops it as a crash would, and starts it again
#   postgres.sh stop DIR
set -eu

usage() {
    echo "usage: $0 start DIR PORT | restart DIR | stop DIR" >&2
    exit 2
}

find_programs() {
    for ctl in $(printf '%s\n' /usr/lib/postgresql/*/bin/pg_ctl | sort -rV) "$(command -v pg_ctl || true)"; do
        if [ -x "$ctl" ]; then
            dirname "$ctl"
            return
        fi
    done
    return 1
}

install_programs() {
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql
}

# PostgreSQL refuses to run as root.
as_owner() {
    if [ "$(id -u)" = 0 ]; then runuser -u postgres -- "$@"; else "$@"; fi
}

control() {
    as_owner "$bin/pg_ctl" -D "$dir" -l "$dir/log" -s -w "$@" </dev/null >&2 || {
        tail -n 20 "$dir/log" >&2
        return 1
    }
}

case "${1-}:$#" in
    start:3) mkdir -p "$2" ;;
    restart:2 | stop:2) ;;
    *) usage ;;
esac
bin=$(find_programs) || { install_programs >&2 && bin=$(find_programs); }
dir=$(cd "$2" && pwd)
cd /

case $1 in
    start)
        if [ ! -f "$dir/PG_VERSION" ]; then
            [ "$(id -u)" != 0 ] || chown postgres "$dir"
            as_owner "$bin/initdb" -D "$dir" -U postgres -A trust -E UTF8 --locale=C --no-sync >/dev/null
        fi
        control start -o "-p $3 -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        echo "postgres://postgres@127.0.0.1:$3/postgres"
        ;;
    restart) control restart -m immediate ;;
    stop) [ ! -f "$dir/postmaster.pid" ] || control stop -m fast ;;
esac
