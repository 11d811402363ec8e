# A runner whose sandboxes are containers beside its own, on the host's engine. The kernel keeps their limits.
# Whoever holds the engine's socket is root on the host. The runner holds it, and no sandbox does.
name: sandplane-runner

services:
  runner:
    image: ${SANDPLANE_IMAGE:-sandplane}
    command: [runner, --backend, docker]
    environment:
      SANDPLANE_URL: ${SANDPLANE_URL:?set it to the control plane's URL}
      # Only the first start needs it. Its own name keeps a client's SANDPLANE_TOKEN out of the container.
      SANDPLANE_TOKEN: ${SANDPLANE_JOIN_TOKEN:-}
      SANDPLANE__RUNNER__BASE: &base ${SANDPLANE_BASE:-/var/lib/sandplane}
      SANDPLANE__ENGINE__SIBLING: "true"
      SANDPLANE__ENGINE__SOCKET: &socket ${DOCKER_SOCKET:-/var/run/docker.sock}
    # The engine looks on the host for each path that the runner names, so both sides must have the same ones.
    volumes:
      - { type: bind, source: *base, target: *base, bind: { create_host_path: false } }
      - { type: bind, source: *socket, target: *socket, bind: { create_host_path: false } }
    group_add:
      - ${DOCKER_GID:?set it to the group id of the engine's socket}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
    restart: unless-stopped
