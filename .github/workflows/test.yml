# The quick checks, and then the whole suite, for each pull request and each push to main.
name: Test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # For the old Pythons of targets.
      - uses: mamba-org/setup-micromamba@v2
      # The lab needs root. Cargo's toolchain is in the runner's home.
      - run: sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" make check
      - run: sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" .ci/run
