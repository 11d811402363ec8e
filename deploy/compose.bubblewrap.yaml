# A runner whose sandboxes run under bubblewrap, inside its own container. A watchdog keeps their limits.
name: sandplane-runner

services:
  runner:
    image: ${SANDPLANE_IMAGE:-sandplane}
    command: [runner, --backend, bubblewrap]
    environment:
      SANDPLANE_URL: ${SANDPLANE_URL:?set it to the control plane's URL}
      # Only the first start needs it. Its own name keeps a client's SANDPLANE_TOKEN out of the container.
      SANDPLANE_TOKEN: ${SANDPLANE_JOIN_TOKEN:-}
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
    restart: unless-stopped

volumes:
  base:
