# Tries the newest ansible-core, and its newest pre-release. It fails if the tests do, or if the release is not
# recorded yet. The log then shows each changed function, and the artifact is the table to commit.
name: Newest ansible-core

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  record:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: release, flags: ""}
          - {name: pre-release, flags: --pre}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - env:
          FLAGS: ${{ matrix.flags }}
        run: |
          core=$(python -m pip index versions ${FLAGS:+"$FLAGS"} ansible-core | sed -n '1s/.*(\(.*\))/\1/p')
          sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" make record CORE="$core"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: python/hopstack/_compat/checked.json
      - run: git diff --exit-code --stat
