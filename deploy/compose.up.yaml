# The control plane and one runner in one container, with sandboxes under bubblewrap. A watchdog keeps their limits.
name: sandplane

services:
  up:
    image: ${SANDPLANE_IMAGE:-sandplane}
    command: [up, --host, 0.0.0.0]
    ports:
      - ${SANDPLANE_LISTEN:-127.0.0.1:8787}:8787
    volumes:
      - base:/var/lib/sandplane
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      # The engine's defaults forbid making namespaces, and mounting /proc in them. Each sandbox has its own filter.
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    # It stops every sandbox before it exits.
    stop_grace_period: 1m
    restart: unless-stopped

volumes:
  base:
