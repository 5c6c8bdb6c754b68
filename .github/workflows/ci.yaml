name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # The package test clones this checkout, which cargo cannot do from a shallow one.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run
        env:
          CI_ENVOY_IMAGE: envoyproxy/envoy:v1.40.2
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist/release/
          if-no-files-found: error
          retention-days: 7
