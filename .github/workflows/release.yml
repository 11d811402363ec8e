name: Release

on:
  release:
    types: [published]

permissions: {}

env:
  TAG: ${{ github.event.release.tag_name }}

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { architecture: amd64, runner: ubuntu-24.04 }
          - { architecture: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Check the tag
        run: |
          version=$(scripts/release-tags.sh "$TAG" true)
          [ "$version" = "$(jq -r .version package.json)" ] || { echo "::error::package.json is not at $version"; exit 1; }
          echo "SANDPLANE_IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}:$version-${{ matrix.architecture }}" >>"$GITHUB_ENV"

      - name: Build
        run: >-
          docker build --tag "$SANDPLANE_IMAGE"
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          --label "org.opencontainers.image.revision=$GITHUB_SHA"
          --label "org.opencontainers.image.version=${TAG#v}" .

      - name: Run a sandbox in it
        run: |
          sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
          docker compose --file deploy/compose.up.yaml up --wait --wait-timeout 180
          docker compose --file deploy/compose.up.yaml exec -T up sandplane run -- uname -m

      - name: Push
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$SANDPLANE_IMAGE"

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Tag both architectures as one image
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ github.event.release.prerelease }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          released=$(gh release list --exclude-drafts --exclude-pre-releases --limit 1000 --json tagName --jq '.[].tagName')
          tags=$(scripts/release-tags.sh "$TAG" "$PRERELEASE" <<<"$released")
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for tag in $tags; do
            docker buildx imagetools create --tag "$image:$tag" "$image:${TAG#v}-amd64" "$image:${TAG#v}-arm64"
          done
