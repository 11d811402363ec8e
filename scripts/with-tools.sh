#!/bin/sh
# Sets up what is missing (Node, packages, bubblewrap), then becomes its arguments. Set-up talks on stderr only.
# With --no-sandboxes first, it leaves bubblewrap alone.
set -eu
cd "$(dirname "$0")/.."
tools=$PWD/.tools
sandboxes=yes
if [ "$1" = --no-sandboxes ]; then sandboxes=; shift; fi

has() { command -v "$1" >/dev/null; }
say() { echo "sandplane: $*" >&2; }
conda_forge() { has micromamba && micromamba create -q -y -p "$tools/$1" --override-channels -c conda-forge "$2" >&2; }
node_is_supported() {
  has node && node -e 'import("./bin/node-support.js").then((node) => process.exit(node.supported ? 0 : 1))' 2>/dev/null
}
apt_bubblewrap() {
  [ "$(id -u)" = 0 ] && has apt-get && apt-get update -qq >&2 &&
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y bubblewrap >&2
}

if ! node_is_supported; then
  PATH=$tools/node/bin:$PATH
  if [ ! -x "$tools/node/bin/node" ] && ! conda_forge node nodejs=24; then
    say "needs Node 22.19 or newer: install it, or install micromamba and run this again"
    exit 1
  fi
fi

# A copy of the lock, since a checkout changes file times without changing what is installed.
stamp=node_modules/.installed-lock
if ! cmp -s package-lock.json "$stamp"; then
  say "installing packages"
  # Under `npm pack`, npm's own flags come through the environment.
  npm ci --include=dev --no-dry-run --no-audit --no-fund >&2
  cp package-lock.json "$stamp"
fi

PATH=$PWD/node_modules/.bin:$PATH:$tools/bubblewrap/bin
if [ "$sandboxes" ] && [ "$(uname -s)" = Linux ] && ! has bwrap; then
  say "installing bubblewrap"
  apt_bubblewrap || conda_forge bubblewrap bubblewrap ||
    say "this host cannot run sandboxes until you install bubblewrap (the package has that name in most distributions)"
fi

export PATH
exec "$@"
