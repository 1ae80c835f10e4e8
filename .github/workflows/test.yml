name: Test

on:
  push:
    branches: [main]
  pull_request:
  # New advisories appear without a commit.
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # The tests of other people's scans and films skip here, and so do those that need a GPU.
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # Debian, since Ubuntu has Chromium only as a snap. The tests need orphaned processes to be reaped,
    # and more shared memory than a container's default.
    container:
      image: rust:1.95-bookworm
      options: --init --shm-size 2g
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: scripts/test

  # Compiles the NEON code, and compares each stage with its reference.
  arm64:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 45
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: scripts/run selftest --device cpu

  deny:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          arguments: --workspace --locked
