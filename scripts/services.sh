#!/usr/bin/env bash
# Runs PostgreSQL and an S3 server (SeaweedFS) on loopback, for tests and benchmarks.
set -euo pipefail

usage() {
  cat >&2 <<'TEXT'
Usage: scripts/services.sh start|stop|crash|remove|install [postgres|s3]

  start    start what is not running, and print the variables that tests read
  stop     stop, and keep the data and the ports for the next start
  crash    the same, without a clean shutdown
  remove   stop, and delete the data
  install  only make sure of the programs

Programs come from PATH or Debian's postgresql package, or else are installed
from conda-forge into .cache/services with micromamba, mamba or conda.
SERVICES_DIR names the directory for data and logs.

Example:
  eval "$(scripts/services.sh start)" && npm run test:all
TEXT
  exit 2
}

fail() {
  echo "services.sh: $*" >&2
  exit 1
}

root=$(cd "$(dirname "$0")/.." && pwd)
cache=$root/.cache/services
# Outside the checkout, where the account that stands in for root can reach it.
state=${SERVICES_DIR:-${TMPDIR:-/tmp}/rulekeep-services-$(id -u)-$(echo "$root" | cksum | cut -d' ' -f1)}
[[ $state == /* ]] || state=$PWD/$state

# PostgreSQL refuses root.
as_owner() {
  if [[ $EUID != 0 ]]; then "$@"; return; fi
  (cd / && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
}

# Prints the directory that holds a program, installing its conda-forge package if need be.
locate() {
  local program=$1 package=$2 found installer
  for found in "$(command -v "$program" || true)" /usr/lib/postgresql/*/bin/"$program" "$cache/$package/bin/$program"; do
    if [[ -x $found ]]; then dirname "$(readlink -f "$found")"; return; fi
  done
  installer=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "$program is not on PATH; install $package, or micromamba to have it fetched"
  "$installer" create --yes --quiet --prefix "$cache/$package" --override-channels --channel conda-forge "$package" >&2 ||
    fail "could not install $package from conda-forge"
  echo "$cache/$package/bin"
}

# Keeps `count` free ports and a password in a file. The ports lie below those that the system hands out.
settle() {
  local file=$1 count=$2 ports=() port
  [[ -s $file ]] && return
  while ((${#ports[@]} < count)); do
    port=$((12000 + RANDOM % 20000))
    [[ " ${ports[*]-} " == *" $port "* ]] || (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null || ports+=("$port")
  done
  (umask 077 && echo "$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n') ${ports[*]}" >"$file")
}

start_postgres() {
  local bin dir=$state/postgres password port
  bin=$(locate pg_ctl postgresql)
  as_owner "$bin/pg_ctl" --version >/dev/null 2>&1 ||
    fail "cannot run $bin/pg_ctl (root runs it as nobody); install Debian's postgresql package"
  settle "$state/postgres.settings" 1
  read -r password port <"$state/postgres.settings"
  if [[ ! -f $dir/data/PG_VERSION ]]; then
    mkdir -p "$dir" && chmod 700 "$dir"
    echo "$password" >"$dir/password"
    [[ $EUID != 0 ]] || chown -R nobody "$dir"
    as_owner "$bin/initdb" --data-checksums --pgdata "$dir/data" --username rulekeep --pwfile "$dir/password" \
      --auth scram-sha-256 --encoding UTF8 --locale C --no-sync >/dev/null
    cat >>"$dir/data/postgresql.conf" <<TEXT
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = ''
max_connections = 200
shared_buffers = 1GB
max_wal_size = 4GB
TEXT
  fi
  as_owner "$bin/pg_ctl" status --pgdata "$dir/data" >/dev/null ||
    as_owner "$bin/pg_ctl" start --pgdata "$dir/data" --log "$dir/log" --wait >/dev/null </dev/null ||
    fail "PostgreSQL did not start: $(tail -n 5 "$dir/log")"
  echo "export TEST_DATABASE_URL='postgres://rulekeep:$password@127.0.0.1:$port/postgres'"
}

stop_postgres() {
  local bin data=$state/postgres/data mode=fast
  [[ -f $data/postmaster.pid ]] || return 0
  [[ $1 == stop ]] || mode=immediate
  bin=$(locate pg_ctl postgresql)
  as_owner "$bin/pg_ctl" status --pgdata "$data" >/dev/null || return 0
  as_owner "$bin/pg_ctl" stop --pgdata "$data" --mode "$mode" --wait >/dev/null
}

# The number in the file may by now be another process's.
s3_runs() {
  [[ -f $state/s3/pid && $(ps -ww -o args= -p "$(cat "$state/s3/pid")") == *"-dir=$state/s3/data "* ]]
}

s3_call() {
  curl --silent --fail --noproxy '*' --max-time 10 --output /dev/null --aws-sigv4 aws:amz:us-east-1:s3 \
    --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --user "rulekeep:$secret" "$@"
}

start_s3() {
  local bin dir=$state/s3 secret ports bucket deadline=$((SECONDS + 90))
  bin=$(locate weed seaweedfs)
  command -v curl >/dev/null || fail 'curl is not on PATH'
  settle "$state/s3.settings" 8
  read -r secret ports <"$state/s3.settings"
  read -r -a ports <<<"$ports"
  if ! s3_runs; then
    mkdir -p "$dir/data" && chmod 700 "$dir"
    (cd "$dir" && exec env -i PATH="$PATH" HOME="$dir" AWS_ACCESS_KEY_ID=rulekeep AWS_SECRET_ACCESS_KEY="$secret" \
      "$bin/weed" server -dir="$dir/data" \
      -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none \
      -s3 -s3.iam=false -s3.port.iceberg=0 \
      -s3.port="${ports[0]}" -s3.port.grpc="${ports[1]}" \
      -master.port="${ports[2]}" -master.port.grpc="${ports[3]}" \
      -volume.port="${ports[4]}" -volume.port.grpc="${ports[5]}" \
      -filer.port="${ports[6]}" -filer.port.grpc="${ports[7]}" \
      -filer.localSocket=filer.sock -s3.localSocket=s3.sock \
      -master.volumeSizeLimitMB=1024 -volume.max=32 -volume.preStopSeconds=0) >>"$dir/log" 2>&1 </dev/null &
    echo $! >"$dir/pid"
  fi
  bucket=http://127.0.0.1:${ports[0]}/rulekeep
  # The port opens before the server can store anything.
  until { s3_call --head "$bucket" || s3_call --request PUT "$bucket"; } &&
    s3_call --upload-file "$0" "$bucket/ready"; do
    sleep 0.2
    s3_runs && ((SECONDS < deadline)) || fail "SeaweedFS did not start: $(tail -n 5 "$dir/log")"
  done
  echo "export TEST_S3_URL='s3://rulekeep:$secret@rulekeep?endpoint=http://127.0.0.1:${ports[0]}'"
}

stop_s3() {
  local ports port deadline=$SECONDS
  s3_runs || return 0
  # Left to itself, the server takes half a minute to end.
  if [[ $1 == stop ]]; then kill "$(cat "$state/s3/pid")" && deadline=$((SECONDS + 5)); fi
  while s3_runs; do
    ((SECONDS < deadline)) || kill -KILL "$(cat "$state/s3/pid")" 2>/dev/null || true
    sleep 0.1
  done
  read -r _ ports <"$state/s3.settings"
  for port in $ports; do rm -f /tmp/seaweedfs-*-grpc-"$port".sock; done
}

[[ $# == 1 || $# == 2 ]] || usage
[[ ${2:-s3} =~ ^(postgres|s3)$ ]] || usage
[[ ! -e $state || -O $state ]] || fail "$state belongs to another user"
for service in ${2:-postgres s3}; do
  case $1:$service in
    start:*)
      [[ -d $state ]] || { mkdir -p "$state" && chmod 711 "$state"; }
      "start_$service"
      ;;
    stop:* | crash:*) "stop_$service" "$1" ;;
    remove:*)
      "stop_$service" crash
      rm -rf "${state:?}/$service" "$state/$service.settings"
      rmdir "$state" 2>/dev/null || true
      ;;
    install:postgres) locate pg_ctl postgresql >/dev/null ;;
    install:s3) locate weed seaweedfs >/dev/null ;;
    *) usage ;;
  esac
done
