# A fleet in files. Each line of out/STAGE/HOST is a version that the host was given, and the last is the one it runs.
set -eu
mkdir -p "out/$STAGE"
host="out/$STAGE/${2:-}"
case "$1" in
list) echo '["web-1", "web-2", "web-3", "web-4"]' ;;
install) echo "$VERSION" >> "$host" && echo "$2 runs $VERSION" ;;
roll-back) sed '$d' "$host" > "$host.new" && mv "$host.new" "$host" && echo "$2 is as it was" ;;
check)
  case "$(tail -n 1 "$host")" in
  *-bad) echo "$2 answers 500" >&2 && exit 1 ;;
  *) echo "$2 is healthy" ;;
  esac
  ;;
esac
