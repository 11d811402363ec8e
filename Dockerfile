# Any Debian or Ubuntu image that has Node 22.19 or newer, with npm, under /usr.
ARG BASE_IMAGE=node:24-bookworm-slim

FROM ${BASE_IMAGE} AS packages
WORKDIR /opt/sandplane
COPY package.json package-lock.json ./
# The secrets are optional. They carry a mirror's or a proxy's settings, and stay out of every layer.
RUN --mount=type=secret,id=npmrc,target=/root/.npmrc \
    --mount=type=secret,id=ca \
    if [ -s /run/secrets/ca ]; then export NODE_EXTRA_CA_CERTS=/run/secrets/ca; fi; \
    npm ci --omit=dev --no-audit --no-fund
# It only deploys and develops, and brings a second workerd.
RUN npm uninstall --omit=dev --offline --ignore-scripts --no-audit --no-fund wrangler

FROM ${BASE_IMAGE} AS code
WORKDIR /src
COPY package.json package-lock.json ./
RUN --mount=type=secret,id=npmrc,target=/root/.npmrc \
    --mount=type=secret,id=ca \
    if [ -s /run/secrets/ca ]; then export NODE_EXTRA_CA_CERTS=/run/secrets/ca; fi; \
    npm ci --ignore-scripts --no-audit --no-fund
COPY . .
# The checkout's umask must not hide the code from the image's user.
RUN sh scripts/build.sh && npm pack --ignore-scripts --silent && mkdir /opt/sandplane && \
    tar --extract --file sandplane-*.tgz --strip-components 1 --directory /opt/sandplane && \
    chmod -R u=rwX,go=rX /opt/sandplane && chmod 755 /opt/sandplane/bin/sandplane.js

FROM ${BASE_IMAGE}
# First what a runner needs. The rest is for sandboxes, whose `system` image is this /usr.
RUN --mount=type=secret,id=apt,target=/etc/apt/apt.conf.d/99build \
    apt-get update && \
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      bubblewrap ca-certificates e2fsprogs git skopeo tini umoci zstd \
      curl jq less make patch procps python3 python3-venv ripgrep unzip xz-utils && \
    rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /var/cache/apt/*.bin && \
    groupadd --gid 10001 sandplane && \
    useradd --uid 10001 --gid 10001 --no-log-init --home-dir /var/lib/sandplane sandplane && \
    install --directory --owner 10001 --group 10001 --mode 700 /var/lib/sandplane && \
    ln -s /opt/sandplane/bin/sandplane.js /usr/local/bin/sandplane

# Not installed with npm, which would not keep to the lock's versions.
COPY --from=packages /opt/sandplane/node_modules /opt/sandplane/node_modules
COPY --from=code /opt/sandplane /opt/sandplane

# The first is the base of `runner`. The second makes it that of `up`, and of the clients that read its tokens.
ENV SANDPLANE__RUNNER__BASE=/var/lib/sandplane XDG_STATE_HOME=/var/lib
USER 10001:10001
VOLUME /var/lib/sandplane
EXPOSE 8787
HEALTHCHECK --interval=15s --timeout=10s --start-period=2m CMD sandplane health --base "$SANDPLANE__RUNNER__BASE"
# Guests outlive their launcher, and Node would not reap them.
ENTRYPOINT ["tini", "--", "sandplane"]
CMD ["runner"]
