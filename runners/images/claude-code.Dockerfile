# Claude Code as an ACP agent on stdin and stdout. Its command is `claude-agent-acp`.
ARG BASE_IMAGE=sandplane-base
FROM ${BASE_IMAGE}

ARG VERSION=latest
RUN npm install --global --prefix /usr/local --no-audit --no-fund "@agentclientprotocol/claude-agent-acp@${VERSION}" \
 && npm cache clean --force
