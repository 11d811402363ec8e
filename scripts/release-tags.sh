#!/bin/sh
# Prints the image tags of a release, one a line.
# Usage: release-tags.sh GIT_TAG IS_PRERELEASE, with the git tags of all full releases on stdin.
set -eu
number='(0|[1-9][0-9]*)'
full="v$number\.$number\.$number"

fail() { echo "sandplane: $*" >&2 && exit 1; }

[ $# = 2 ] || fail "usage: release-tags.sh GIT_TAG true|false"
printf %s "$1" | grep -Eqzx "$full(-[0-9A-Za-z.-]+)?" || fail "the tag '$1' is not like v1.2.3 or v1.2.3-rc.1"
[ "$2" = true ] || [ "$2" = false ] || fail "whether it is a pre-release must be true or false, not '$2'"

version=${1#v}
echo "$version"
# Either sign of a pre-release is enough.
if [ "$2" = true ] || [ "$version" != "${version%-*}" ]; then exit 0; fi

# A fix to an older version must not move a tag backwards.
released=$({ echo "$1" && cat; } | grep -Ex "$full" | sort -V)
[ "$(echo "$released" | grep -F "${1%.*}." | tail -n 1)" != "$1" ] || echo "${version%.*}"
[ "$(echo "$released" | tail -n 1)" != "$1" ] || echo latest
