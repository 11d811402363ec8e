#!/bin/sh
# Usage: in-vm.sh SCRIPT
# Boots Debian's kernel under qemu with only cgroup v2, and runs `SCRIPT inside` as its pid 1, in this checkout.
# The machine sees this host's files read-only, and has no network. It passes if it prints "tests exited with 0".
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
run=$(mktemp -d)
trap 'rm -rf "$run"' EXIT
mkdir -p "$run/initrd/modules" "$run/initrd/host"
cp "$busybox" "$run/initrd/busybox"
# Some of them are built into some kernels.
for module in $modules; do find "$vm/debian" -name "$module.ko*" -exec cp {} "$run/initrd/modules" \;; done
printf '%s\n' "$PWD" "$PATH" "$1" >"$run/initrd/context"

cat >"$run/initrd/init" <<EOF
#!/busybox sh
for module in $(echo "$modules" | tr '\n' ' '); do /busybox insmod /modules/\$module.ko* 2>/dev/null; done
EOF
cat >>"$run/initrd/init" <<'EOF'
{ read -r checkout && read -r path && read -r script; } </context
/busybox mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
for pair in proc:proc sysfs:sys devtmpfs:dev tmpfs:run tmpfs:var/tmp; do
  /busybox mount -t "${pair%:*}" none "/host/${pair#*:}"
done
/busybox mount -t cgroup2 -o nsdelegate none /host/sys/fs/cgroup
/busybox ip link set lo up
export PATH="$path" TMPDIR=/var/tmp HOME=/var/tmp NO_COLOR=1 CI=true
exec /busybox switch_root /host /bin/sh -c 'cd "$0" && uname -r && exec "$1" inside' "$checkout" "$script"
EOF
chmod +x "$run/initrd/init"
(cd "$run/initrd" && find . | "$busybox" cpio -o -H newc >../initrd.cpio 2>/dev/null)

qemu-system-x86_64 -cpu max -m 4G -smp 2 -nic none -display none -serial stdio -no-reboot \
  -kernel "$vm"/debian/boot/vmlinuz-* -initrd "$run/initrd.cpio" -append "console=ttyS0 loglevel=1 panic=-1 mitigations=off" \
  -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap </dev/null | tee "$run/log"
grep -q "tests exited with 0" "$run/log"
