#!/bin/sh
# Runs deploy/sandplane-runner.service under this host's systemd, as pid 1 of a machine with only cgroup v2.
set -eu
unit=sandplane-runner.service

boot() {
  # Nothing that the host has enabled may start.
  for folder in /etc/systemd /opt /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done
  mkdir -p /etc/systemd/system/$unit.d /opt/sandplane
  mount --bind . /opt/sandplane
  cp deploy/$unit /etc/systemd/system
  # The host's /etc is read-only here, and its basic services have nothing to do here.
  cat >/etc/systemd/system/$unit.d/test.conf <<END
[Unit]
DefaultDependencies=no
[Service]
EnvironmentFile=
EnvironmentFile=/run/runner.env
StandardOutput=append:/dev/console
END
  cat >/etc/systemd/system/test.service <<END
[Unit]
DefaultDependencies=no
[Service]
Environment="PATH=$PATH" TMPDIR=$TMPDIR HOME=$HOME
ExecStart=/opt/sandplane/scripts/test-systemd.sh check
ExecStopPost=/bin/sh -c 'echo tests exited with \$\$EXIT_STATUS; sleep 1; echo o >/proc/sysrq-trigger'
StandardOutput=append:/dev/console
END
  exec /lib/systemd/systemd --unit=test.service --log-target=console
}

eventually() {
  for _ in $(seq 120); do
    if "$@" >/dev/null 2>&1; then return; fi
    sleep 2
  done
  "$@"
}

admin() { sandplane "$@" --base /var/tmp/plane; }
sandplane() { /opt/sandplane/bin/sandplane.js "$@"; }
no_guests() { ! pgrep -f guest.js; }

check() {
  sandplane up --no-runner --base /var/tmp/plane &
  eventually test -e /var/tmp/plane/credentials.json
  token=$(admin runners create under-systemd)
  printf '%s\n' SANDPLANE_URL=http://127.0.0.1:8787 "SANDPLANE_TOKEN=$token" "PATH=$PATH" SANDPLANE__POOL__SIZE=1 >/run/runner.env
  systemctl start $unit
  eventually sandplane health --base /var/lib/sandplane
  node /opt/sandplane/test/packaging/under-systemd.ts /var/tmp/plane $unit
  systemctl stop sandplane.slice
  eventually no_guests
  echo "ok: stopping the slice ends every guest"
}

case ${1-} in
  inside) boot ;;
  check) check ;;
  *) exec "$(dirname "$0")/in-vm.sh" scripts/test-systemd.sh ;;
esac
