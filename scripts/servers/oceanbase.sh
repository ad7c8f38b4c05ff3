# shellcheck shell=bash disable=SC2154 # scripts/server sets $home, $dir and $port
# The OceanBase engine, as seekdb from OceanBase's own wheel on PyPI. Linux only.
# 1.3 is the last release that has direct load.
#
# It listens on every interface, and wants one with a MAC address. So it gets a network namespace
# with both ends of a veth pair inside, and a relay from loopback. All three end when it does.
# With --reach=PORT as the first flag, it can connect to that port of this machine's loopback.

isolate=(unshare --map-root-user --net)

install_programs() {
  "${isolate[@]}" ip link add type veth ||
    die "the OceanBase engine needs unshare, ip and the right to make a network namespace"
  PATH=$home/wheel/pylibseekdb:$home/programs/usr/bin:$PATH
  if ! has socat || ! has mariadb; then unpack_debian_packages socat mariadb-client-core; fi
  export LD_LIBRARY_PATH
  LD_LIBRARY_PATH=$(printf '%s:' "$home"/programs/{,usr/}lib/*-linux-*)${LD_LIBRARY_PATH:-/usr/lib}
  if [[ ! -d $home/wheel ]]; then
    say "Installing the OceanBase engine in $home"
    rm -rf "$home/wheel.new"
    python3 -m pip install --quiet --no-deps --target "$home/wheel.new" pylibseekdb==1.3.0.post5
    chmod +x "$home/wheel.new/pylibseekdb/seekdb"
    mv "$home/wheel.new" "$home/wheel"
  fi
}

version() { echo 1.3; }
initialise() { mkdir "$1"; }

serve() {
  cd "$dir/data" || return
  export relay="setpriv --pdeathsig KILL socat -b 262144" listen=bind=127.0.0.1,reuseaddr,fork,nodelay reach=
  $relay "TCP-LISTEN:$port,$listen" UNIX-CONNECT:run/sql.sock &
  if [[ ${1:-} == --reach=* ]]; then
    reach=${1#*=} && shift
    $relay UNIX-LISTEN:reach.sock,unlink-early,fork "TCP:127.0.0.1:$reach" &
  fi
  # shellcheck disable=SC2016 # for the inner shell
  TZ=UTC TELEMETRY_ENABLED=false exec "${isolate[@]}" sh -ec '
    ip link add inner type veth peer name outer
    ip address add 192.0.2.1/30 dev inner
    for link in lo inner outer; do ip link set "$link" up; done
    if [ "$reach" ]; then $relay "TCP-LISTEN:$reach,$listen" UNIX-CONNECT:reach.sock & fi
    exec "$@"' sh \
    seekdb --nodaemon --port "$port" --base-dir "$dir/data" --log-level ERROR \
    --variable time_zone=+00:00 --parameter memory_limit=4G --parameter datafile_size=256M \
    --parameter datafile_maxsize=8G --parameter log_disk_size=2G "$@"
}

client() { mariadb --no-defaults --socket="$dir/data/run/sql.sock" --user=root --comments "$@"; }
is_ready() { client --execute 'SHOW TABLES FROM test' && (: <"/dev/tcp/127.0.0.1/$port"); }
url() { echo "mysql://root@127.0.0.1:$port"; }
