name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    # ./dev installs Debian's packages, and the project is developed with this release's compilers.
    container: debian:12
    timeout-minutes: 60
    env:
      CCACHE_DIR: /var/cache/ccache
      CCACHE_MAXSIZE: 1G
    steps:
      - name: Install what the actions need
        run: |
          apt-get update -qq
          apt-get install -qq --no-install-recommends bzip2 ca-certificates git python3 zstd
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: ${{ env.CCACHE_DIR }}
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: bash .ci/run
