# What takes too long for each change: new random graphs, the fuzzers, and the other systems.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  run:
    strategy:
      fail-fast: false
      matrix:
        command:
          - python -m fuzz.differential --seed "$SEED" --graphs 100000 --seconds 2400 --save found
          - python -m fuzz.differential --seed "$SEED" --graphs 100000 --seconds 2400 --save found --rewrites
          - fuzz model 1800
          - fuzz notation 600
          - fuzz policy 600
          - fuzz uses 1800
          - test arm
          - test windows
          - test libcxx
          - test macos
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 120
    steps:
      - name: Install what the actions need
        run: |
          apt-get update -qq
          apt-get install -qq --no-install-recommends bzip2 ca-certificates git python3
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Choose seeds that no earlier run had
        run: echo "SEED=$((GITHUB_RUN_NUMBER * 100000))" >>"$GITHUB_ENV"
      - run: mkdir found && ./dev ${{ matrix.command }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: found-${{ strategy.job-index }}
          path: |
            found
            build/fuzz/crash-*
            build/fuzz/leak-*
            build/fuzz/oom-*
            build/fuzz/timeout-*
