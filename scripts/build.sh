#!/bin/sh
# Runs build.ts on whichever Node npm has, which may be one that cannot run TypeScript.
set -eu
cd "$(dirname "$0")/.."
node_modules/.bin/esbuild scripts/build.ts --bundle --format=esm --platform=node --packages=external \
  --log-level=warning --outfile=dist/tools/build.js
exec node dist/tools/build.js
