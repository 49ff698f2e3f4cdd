name: CI

"on":
  pull_request:
  merge_group:
    types: [checks_requested]
  push:
    branches: [main]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  fast:
    name: ${{ matrix.check }} on Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read # to check out the repository
    strategy:
      fail-fast: false
      matrix:
        check: [lint, tests, demo, example, slow, bench-gates-quick, bench-gates]
        python: ["3.11"]
        include:
          - { check: tests, python: "3.13" }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - name: Install bubblewrap
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq -y --no-install-recommends bubblewrap
          # Ubuntu keeps namespaces from ordinary users.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run the check
        env:
          CHECK: ${{ matrix.check }}
        run: .ci/nox -s "$CHECK"

  slow:
    name: ${{ matrix.check }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read # to check out the repository
    strategy:
      fail-fast: false
      matrix:
        check: [browser, faults, install, lowest, workflow, model, agents, coding]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - name: Install bubblewrap
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq -y --no-install-recommends bubblewrap
      - name: Install micromamba
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/micromamba" \
            --override-channels -c conda-forge micromamba=2.9.0
      - name: Run the check
        env:
          CHECK: ${{ matrix.check }}
        # Ubuntu lets only root set up a network namespace.
        run: sudo env CI=true "PATH=$PATH:$RUNNER_TEMP/micromamba/bin" .ci/nox -s "$CHECK" -- --exhaustive
