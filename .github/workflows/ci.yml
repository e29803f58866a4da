name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container:
      image: debian:12
      # LeakSanitizer inspects the process with ptrace, and --init reaps what the tests orphan.
      options: --init --cap-add SYS_PTRACE
    steps:
      # Without Git the checkout is a plain folder, in which tools/lint cannot list the sources.
      - name: Install Git
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      - run: .ci/run
      - run: tools/compile-alone
      - run: tools/test-threads
