#!/bin/sh
# Runs the limit and pause tests on Debian's kernel with only cgroup v2, under qemu, for hosts that have v1.
# The machine sees this host's files read-only, and has no network.
set -eu
cd "$(dirname "$0")/.."
vm=$PWD/.tools/vm

if [ "$(id -u)" != 0 ] || [ "$(uname -m)" != x86_64 ] || ! command -v apt-get >/dev/null; then
  echo "sandplane: this needs root on an x86-64 Debian host" >&2
  exit 1
fi

if [ ! -d "$vm/debian" ] || ! command -v qemu-system-x86_64 >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends qemu-system-x86
  rm -rf "$vm"
  mkdir -p "$vm"
  (
    cd "$vm"
    # Unpacked, not installed: the host's own boot set-up stays as it is.
    apt-get download -qq busybox-static "$(apt-cache depends linux-image-amd64 | awk '/Depends/ { print $2; exit }')"
    for package in *.deb; do dpkg -x "$package" unpacking; done
    rm ./*.deb
    mv unpacking debian
  )
fi

busybox=$(find "$vm/debian" -name busybox -type f -path '*bin/*')
modules="virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci netfs fscache 9pnet 9pnet_virtio 9p
  loop crc16 crc32c_generic mbcache jbd2 ext4"
rm -rf "$vm/initrd"
mkdir -p "$vm/initrd/modules" "$vm/initrd/host"
cp "$busybox" "$vm/initrd/busybox"
# Some of them are built into some kernels.
for module in $modules; do find "$vm/debian" -name "$module.ko*" -exec cp {} "$vm/initrd/modules" \;; done
printf '%s\n' "$PWD" "$PATH" >"$vm/initrd/context"

cat >"$vm/initrd/init" <<EOF
#!/busybox sh
for module in $(echo "$modules" | tr '\n' ' '); do /busybox insmod /modules/\$module.ko* 2>/dev/null; done
EOF
cat >>"$vm/initrd/init" <<'EOF'
{ read -r checkout && read -r path; } </context
/busybox mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
for pair in proc:proc sysfs:sys devtmpfs:dev tmpfs:run tmpfs:var/tmp; do
  /busybox mount -t "${pair%:*}" none "/host/${pair#*:}"
done
/busybox mount -t cgroup2 -o nsdelegate none /host/sys/fs/cgroup
/busybox ip link set lo up
# As in a login session, the tests start in a cgroup that has processes of its own.
echo "+cpu +memory +pids" >/host/sys/fs/cgroup/cgroup.subtree_control
/busybox mkdir /host/sys/fs/cgroup/session
echo $$ >/host/sys/fs/cgroup/session/cgroup.procs
export PATH="$path" TMPDIR=/var/tmp HOME=/var/tmp NO_COLOR=1 CI=true
exec /busybox switch_root /host /bin/sh -c '
  cd "$0" && uname -r
  vitest run --configLoader native --no-cache --maxWorkers 1 --maxConcurrency 1 --testTimeout 300000 --hookTimeout 600000 \
    --reporter verbose -t "root daemon|delegated" test/isolation/limits test/states/pause
  echo "tests exited with $?"
  echo o >/proc/sysrq-trigger
  sleep 10' "$checkout"
EOF
chmod +x "$vm/initrd/init"
(cd "$vm/initrd" && find . | "$busybox" cpio -o -H newc >../initrd.cpio 2>/dev/null)

qemu-system-x86_64 -cpu max -m 4G -smp 2 -nic none -display none -serial stdio -no-reboot \
  -kernel "$vm"/debian/boot/vmlinuz-* -initrd "$vm/initrd.cpio" -append "console=ttyS0 loglevel=1 panic=-1 mitigations=off" \
  -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap </dev/null | tee "$vm/log"
grep -q "tests exited with 0" "$vm/log"
