# Builds a wheel on each platform and the sdist, and runs each one installed outside the checkout.
# A tag such as v1.2.3 also attaches them to a draft GitHub release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    name: Wheel for ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # Each runner is native, so every wheel is run and not only built.
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, extras: "[cli]" }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, extras: "[cli]" }
          - { runner: macos-15-intel, target: x86_64-apple-darwin, extras: "[cli]" }
          - { runner: macos-15, target: aarch64-apple-darwin, extras: "[cli]" }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, extras: "[cli]" }
          # Arrow's wheels cannot be counted on for Windows on Arm, so only the library is run.
          - { runner: windows-11-arm, target: aarch64-pc-windows-msvc, extras: "" }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          # The wheel is abi3: built for the oldest supported Python, it serves the later ones.
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2014"
          args: --release --out dist
      - name: Run the wheel on the oldest Python
        env:
          EXTRAS: ${{ matrix.extras }}
        run: bash .github/try-package.sh dist/*-abi3-*.whl "$EXTRAS"
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - name: Run the wheel on a later Python
        run: bash .github/try-package.sh dist/*-abi3-*.whl
      # The stable ABI does not serve free-threaded Python, which needs a wheel of its own.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14t"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2014"
          args: --release --out dist --interpreter python3.14t
      - name: Run the free-threaded wheel
        run: bash .github/try-package.sh dist/*-cp314t-*.whl
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.target }}
          path: dist/*.whl
          if-no-files-found: error

  sdist:
    name: Source distribution
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Build and run the sdist
        run: bash .github/try-package.sh dist/*.tar.gz "[cli]"
      - uses: actions/upload-artifact@v7
        with:
          name: dist-sdist
          path: dist/*.tar.gz
          if-no-files-found: error

  release:
    name: Draft the release
    if: github.ref_type == 'tag'
    needs: [wheel, sdist]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    env:
      TAG: ${{ github.ref_name }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - name: Check that the tag is the package's version
        run: ls "dist/credaluq-${TAG#v}.tar.gz"
      - name: Attach the files
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$TAG" dist/* --draft --verify-tag --generate-notes
