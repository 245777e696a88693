name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    env:
      CCACHE_DIR: /ccache
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/cache@v4
        with:
          path: /ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: .ci/run
      - name: Build the .deb, the tarball, the wheel and the source archive
        run: make package
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/packages/ingot[-_]*
          if-no-files-found: error
