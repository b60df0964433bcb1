# This workflow has never been run. It passes actionlint, and its packing step was run by hand.
#
# To release: give CHANGELOG.md the version's heading, run `npm version VERSION`, and push the commit and its tag.
# The environment `release` needs the secret NPM_TOKEN, until npm trusts this workflow as the package's publisher.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency: release

defaults:
  run:
    shell: bash

jobs:
  pack:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - name: Check the tag against the version
        run: |
          version=$(node --print 'require("./package.json").version')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag must be v$version, as package.json has it." >&2
            exit 1
          fi
      - run: npm ci --include=dev --no-audit --no-fund
      - name: Pack the chart and the npm package
        run: |
          sed --in-place \
            -e "s|^  repository: localhost/hangar-gate$|  repository: ghcr.io/${GITHUB_REPOSITORY,,}|" \
            -e "s|^  tag: dev$|  tag: ${GITHUB_REF_NAME#v}|" charts/hangar-gate/values.yaml
          # npm compares this with the provenance.
          npm pkg set "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          mkdir -p release/npm
          npm pack --pack-destination release/npm
          helm package dist/chart --destination release/chart
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: release
          if-no-files-found: error

  check:
    needs: pack
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
    # The checks install Debian's packages, and make network namespaces and a virtual machine.
    container:
      image: node:24-bookworm
      options: --init --privileged
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
      - run: npm run test:release

  image-and-chart:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: release
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: release
      # The Dockerfile runs nothing on the target platform, so no emulator is needed.
      - uses: docker/setup-buildx-action@v4
      - name: Sign in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
      - name: Build and push the image
        run: |
          docker buildx build --push --platform linux/amd64,linux/arm64 \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --tag "ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}" .
      - name: Push the chart
        run: helm push release/chart/*.tgz "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"

  # Last, since npm never lets a version be published again.
  npm:
    needs: image-and-chart
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          registry-url: https://registry.npmjs.org
          package-manager-cache: false
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: release
      - run: npm publish ./release/npm/*.tgz --provenance --access public
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
