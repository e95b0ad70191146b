# The shell in which a page is followed. The test sets TARN (the binary), SAMPLES (generated files) and ENDPOINT (it takes
# any request), and gives up on what hangs.
set -eo pipefail
trap 'for job in $(jobs -p); do kill "$job"; done; wait' EXIT

# step PLACE FUNCTION TEXT
step() {
  printf '\n%s, after %s s: %s\n' "$1" $SECONDS "$3"
  "$2" "$3" || { echo "FAILED at $1" && exit 1; }
}

# finish calls the fixture's check of what the page has promised.
finish() {
  stop_server
  if declare -F promised >/dev/null; then step "the end" run promised; fi
}

run() { eval "${1% &}"; }

run_with_findings() {
  run "$1"
  [ $? = 3 ]
}

write() {
  local name=${1%%$'\n'*}
  printf %s "$1" >"${name#\# }"
}

check_definitions() {
  printf %s "$1" >"$TMPDIR/definitions.yaml"
  "$TARN" apply "$TMPDIR/definitions.yaml" --dry-run
}

# A server checks its settings before it opens the lake, which it cannot here.
check_settings() {
  printf %s "$1" >"$TMPDIR/settings.yaml"
  fails_with 'open the lake in /dev/null' serve --config "$TMPDIR/settings.yaml" --lake /dev/null/lake
}

# A command reads its settings once its usage is right, and before it does anything.
check_usage() (
  tarn() { if [ "$1" = demo ]; then "$TARN" "$@" --help; else fails_with /dev/null/settings "$@" --config /dev/null/settings; fi; }
  eval "${1%% > *}"
)

fails_with() {
  local said
  said=$("$TARN" "${@:2}" 2>&1)
  [[ $? = 1 && $said = *"$1"* ]] || { echo "$said" && false; }
}

tarn() {
  case $1 in
  serve) start_server "$@" ;;
  demo) start_server "$@" && stop_server ;;
  tail) until_output "$TARN" "$@" ;;
  *) "$TARN" "$@" ;;
  esac
}

# start_server leaves it running on a free port, until the next one starts or the page ends.
start_server() {
  local words=() log
  while (($#)); do
    if [ "$1" = --listen ]; then shift; else words+=("$1"); fi
    shift
  done
  stop_server || return
  log=$(mktemp)
  "$TARN" "${words[@]}" --listen 127.0.0.1:0 &>"$log" &
  server=$!
  until [[ $(<"$log") =~ (listening on |$'\n  ')https?://(127.0.0.1:[0-9]+) ]]; do
    kill -0 "$server" || { cat "$log" && return 1; }
    command sleep 0.05
  done
  address=${BASH_REMATCH[2]}
  cat "$log"
}

stop_server() {
  [ -z "$server" ] || { kill "$server" && wait "$server" && server=; }
}

# curl asks only the page's server, and fails unless that agrees.
curl() {
  [[ $* = *http://127.0.0.1:8420/* ]] || { echo "curl may ask only http://127.0.0.1:8420" && return 1; }
  local request=(curl --silent --show-error --fail-with-body --noproxy '*' "${@/127.0.0.1:8420/$address}")
  if [ "$1" = -N ]; then until_output env "${request[@]}"; else command "${request[@]}"; fi
}

# until_output sends the fixture's traffic until a command that follows events has printed one.
until_output() {
  local out follower
  out=$(mktemp)
  "$@" >"$out" &
  follower=$!
  until grep -m1 '"position"' "$out"; do
    kill -0 "$follower" || grep -q '"position"' "$out" || return
    traffic >/dev/null || return
    command sleep 0.1
  done
  kill "$follower" 2>/dev/null
  wait "$follower" || true
}

# A page sleeps to let its events reach the tables, which takes longer on a busy machine.
sleep() {
  command sleep "$1"
  until "$TARN" status --format json | jq -e '.lake_lag_seconds == 0' >/dev/null; do command sleep 0.1; done
}

# The rest is for fixtures.

# answers QUERY VALUE
answers() { diff <(tarn sql --format csv "$1" | tail -n +2) <(echo "$2"); }

# put BUCKET makes one, and put BUCKET/KEY FILE uploads.
put() {
  command curl --silent --show-error --fail-with-body --noproxy '*' -X PUT --aws-sigv4 aws:amz:us-east-1:s3 \
    --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' ${2:+--data-binary "@$2"} "$AWS_ENDPOINT_URL/$1"
}

# track KEY BODY
track() { curl -u "$1": http://127.0.0.1:8420/v1/track -d "$2"; }

put_trail() {
  put my-logs
  echo '{"Records":[{"eventTime":"2024-04-01T10:00:00Z","eventName":"GetObject"}]}' >trail.json
  put my-logs/AWSLogs/111/CloudTrail/eu-north-1/2024/04/01/1.json trail.json
}
