# Pushing the tag vX.Y.Z publishes the very packages that CI has built and tested at that commit.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: ci
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - name: Check that the tag is the version in Cargo.toml
        run: |
          ls "seawall-${GITHUB_REF_NAME#v}"-linux-*.tar.gz
          sha256sum --check SHA256SUMS
      - name: Push the images
        run: |
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for image in *.oci.tar; do
            skopeo copy --preserve-digests "oci-archive:$image" \
              "docker://ghcr.io/${GH_REPO,,}/${image%.oci.tar}:${GITHUB_REF_NAME#v}"
          done
      - name: Create the release
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
