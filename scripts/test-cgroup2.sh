#!/bin/sh
# Runs the limit and pause tests on a kernel with only cgroup v2, for hosts that have v1.
conformance=test/conformance/bubblewrap.test.ts

if [ "${1-}" != inside ]; then
  # The machine cannot install the programs that the tests need, so one of them runs on this host first.
  cd "$(dirname "$0")/.." && vitest run -t "root daemon.*reports its limits" $conformance || exit
  exec scripts/in-vm.sh scripts/test-cgroup2.sh
fi

# As in a login session, the tests start in a cgroup that has processes of its own.
echo "+cpu +memory +pids" >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/session
echo $$ >/sys/fs/cgroup/session/cgroup.procs

vitest run --configLoader native --no-cache --maxWorkers 1 --maxConcurrency 1 --testTimeout 300000 --hookTimeout 600000 \
  --reporter verbose --hideSkippedTests -t "(root daemon|delegated).*(limits|pause)" $conformance test/states/pause
echo "tests exited with $?"
echo o >/proc/sysrq-trigger
sleep 10
