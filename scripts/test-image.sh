#!/bin/sh
# Builds the daemon image on a private engine, and runs it with each compose file. Arguments go to vitest.
set -eu
cd "$(dirname "$0")/.."

if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
  echo "sandplane: this needs root on a Debian host" >&2
  exit 1
fi

node test/packaging/build.ts
exec vitest run --config test/packaging/vitest.config.ts --reporter verbose "$@"
