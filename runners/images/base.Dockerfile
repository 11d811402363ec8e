# Any Debian or Ubuntu image that has Node 22 or newer, with npm.
ARG BASE_IMAGE=docker.io/library/node:24-bookworm-slim
FROM ${BASE_IMAGE}

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      bash build-essential ca-certificates curl git less procps sudo unzip xz-utils \
      python-is-python3 python3 python3-dev python3-pip python3-venv \
      python3-ipykernel python3-matplotlib python3-pandas \
 && rm -rf /var/lib/apt/lists/*

# A sandbox can always write to its home, and often nowhere else. So `pip install` and `npm install -g` go there.
ENV PATH=/home/user/.local/bin:${PATH} \
    NPM_CONFIG_PREFIX=/home/user/.local \
    PIP_BREAK_SYSTEM_PACKAGES=1
