# Codex as an ACP agent on stdin and stdout. Its command is `codex-acp`.
ARG BASE_IMAGE=sandplane-base
FROM ${BASE_IMAGE}

ARG VERSION=latest
RUN npm install --global --prefix /usr/local --no-audit --no-fund "@agentclientprotocol/codex-acp@${VERSION}" \
 && npm cache clean --force
