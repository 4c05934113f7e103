# A tag such as v0.1.0 builds the packages on each platform, tries them there, and attaches them to a draft release.
# Nothing goes to PyPI or npm: publishing the draft's files is a step of its own.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A Linux program needs the glibc that it was built with, so these are the oldest runners.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - name: Keep line endings as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: "22"
      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal --target "$TARGET"
          rustup override set 1.95
      - name: Build the packages
        run: cargo xtask dist --target "$TARGET" --all-platforms
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test -f "target/dist/throughline-ai-${GITHUB_REF_NAME#v}.tgz"
      - name: Install them outside the checkout, and search an archive with each
        run: |
          cp -r target/dist "$RUNNER_TEMP/try"
          cp tests/packages/smoke/* "$RUNNER_TEMP/try"
          cd "$RUNNER_TEMP/try"
          python -m pip install ./*.whl
          python smoke.py
          npm install --prefix . ./*.tgz
          node smoke.mjs
      - name: Keep one copy of the npm client, which is the same everywhere
        if: matrix.target != 'x86_64-unknown-linux-gnu'
        run: rm target/dist/throughline-ai-[0-9]*.tgz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Attach the packages and their checksums
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- * >"$RUNNER_TEMP/SHA256SUMS"
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes \
            ./* "$RUNNER_TEMP/SHA256SUMS"
