name: wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [engine/**, CMakeLists.txt, pyproject.toml, .github/workflows/wheels.yml, .ci/try-wheel]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install cibuildwheel && cibuildwheel --output-dir dist
      - run: .ci/try-wheel dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: dist/*.whl

  wasm:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: make wasm && npm pack ./build/wasm
      - uses: actions/upload-artifact@v4
        with:
          name: npm-package
          path: halfpint-*.tgz
