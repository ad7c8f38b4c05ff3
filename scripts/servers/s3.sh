# shellcheck shell=bash disable=SC2154 # scripts/server sets $home, $dir and $port
# An S3 server whose access key is "loadrun" and whose secret is "loadrun-secret". It is SeaweedFS
# from conda-forge or, without micromamba, moto from PyPI, which checks no signatures.

install_programs() {
  if [[ ! -e $home/installed ]]; then
    say "Installing an S3 server in $home"
    rm -rf "$home/programs"
    if has micromamba; then
      micromamba create --yes --quiet --prefix "$home/programs" --override-channels \
        --channel conda-forge seaweedfs=4.18
    else
      python3 -m venv "$home/programs"
      "$home/programs/bin/pip" install --quiet 'moto[s3]==5.*' flask flask-cors
    fi
    touch "$home/installed"
  fi
  PATH=$home/programs/bin:$PATH
}

is_seaweedfs() { [[ -x $home/programs/bin/weed ]]; }
version() { echo 1; }
initialise() { mkdir "$1"; }

serve() {
  cd "$dir" || return
  if ! is_seaweedfs; then
    # scripts/server knows its process by the folder on its command line.
    ln -sf "$home/programs/bin/moto_server" "$dir/moto_server"
    AWS_EC2_METADATA_DISABLED=true exec "$dir/moto_server" --host 127.0.0.1 --port "$port"
  fi
  echo '{"identities": [{"name": "tests", "actions": ["Admin", "Read", "List", "Write"],
    "credentials": [{"accessKey": "loadrun", "secretKey": "loadrun-secret"}]}]}' >"$dir/s3.json"
  # Each bucket takes several volumes, so they are many and small.
  exec weed -logtostderr server -dir="$dir/data" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
    -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=500 \
    -volume.minFreeSpace=100MiB -volume.preStopSeconds=0 \
    -s3 -s3.config="$dir/s3.json" -s3.port="$port" -s3.port.grpc=$((port + 1)) -s3.port.iceberg=0 \
    -master.port=$((port + 2)) -master.port.grpc=$((port + 3)) \
    -volume.port=$((port + 4)) -volume.port.grpc=$((port + 5)) \
    -filer.port=$((port + 6)) -filer.port.grpc=$((port + 7)) \
    -filer.localSocket="$dir/filer.socket" -s3.localSocket="$dir/s3.socket"
}

client() { die "the S3 server has no command-line client"; }
is_ready() { (: <"/dev/tcp/127.0.0.1/$port"); }
url() { echo "http://127.0.0.1:$port"; }
