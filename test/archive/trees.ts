/** Makes one of everything that an archive has to keep, in the current folder. */
export const MAKE_TREE = String.raw`
set -e
mkdir -p src/empty private readonly
echo hello > src/plain.txt; : > src/nothing; head -c 700000 /dev/urandom > src/random.bin
printf '#!/bin/sh\n' > run.sh; chmod 775 run.sh; echo secret > private/key; chmod 600 private/key; chmod 700 private
echo fixed > readonly/file; chmod 444 readonly/file; chmod 555 readonly
ln -s src/plain.txt near; ln -s /etc/passwd far; ln -s missing dangling; ln src/plain.txt hard; mkfifo -m 640 pipe
long=$(printf 'n%.0s' $(seq 200)); mkdir -p $long/$long; echo long > $long/$long/$long
ln -s $long/$long/$long long-symlink; ln $long/$long/$long long-hard
echo bytes > $'caf\xe9\xff'; echo bytes > $long$'\xfe'; echo text > 'naïve 日本語 -- $(x)'; echo line > $'two\nlines'
touch -d '2001-02-03 04:05:06.123456789' src/plain.txt src/empty; touch -h -d '2002-02-03 04:05:06' near
touch -d '1960-01-01 00:00:00' src/nothing; touch -d '2400-01-01 00:00:00' run.sh
`;

/** Prints all that is kept of each file under the current folder, as ASCII. `time` is a format of `find`. */
export const describeTree = (time = "%T@") => String.raw`
export LC_ALL=C
{ find . -mindepth 1 \( -type d -printf '%p d %m ${time}\n' -o -printf '%p %y %m ${time} %n %s %l\n' \)
  find . -type f -exec sha256sum {} +; } | sort | cat -v`;

export const DESCRIBE_TREE = describeTree();

export const SET_XATTRS = String.raw`python3 -c '
import os
os.setxattr("run.sh", "user.a=b%3D", b"\0\xff\n1"); os.setxattr("run.sh", "user.empty", b"")
os.setxattr("src", "user.folder", b"yes")'`;

export const PRINT_XATTRS = `python3 -c '
import os
print([(name, os.getxattr(path, name)) for path in ("run.sh", "src") for name in sorted(os.listxattr(path))])'`;

export const XATTRS = String.raw`[('user.a=b%3D', b'\x00\xff\n1'), ('user.empty', b''), ('user.folder', b'yes')]`;
