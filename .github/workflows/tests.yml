name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: Linters, wheel, tests and types
            python: "3.11"
            command: bash .ci/run
          - name: Oldest dependencies
            python: "3.11"
            command: python3 scripts/run.py --oldest test
          - name: Newest Python, built with Clang
            python: "3.15"
            command: CC=clang python3 scripts/run.py test
          - name: A CPU without AVX
            python: "3.11"
            command: python3 scripts/run.py emulate
          - name: Sanitizers
            python: "3.11"
            command: python3 scripts/run.py sanitize
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # Without Graphviz, the tests that give it DOT files are skipped.
      - run: sudo apt-get update && sudo apt-get install --yes graphviz qemu-user
      - run: ${{ matrix.command }}
