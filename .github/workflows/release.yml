name: release
on:
  push:
    tags: ["v[0-9]+.*"]
permissions:
  contents: write
defaults:
  run:
    shell: bash
jobs:
  draft:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: taiki-e/create-gh-release-action@v1
        with:
          draft: true
          token: ${{ github.token }}
  binary:
    needs: draft
    strategy:
      matrix:
        include:
          # The oldest runners, since a binary needs a C library as new as the one that it was linked against.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu, npm: linux-x64 }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu, npm: linux-arm64 }
          - { os: macos-15-intel, target: x86_64-apple-darwin, npm: darwin-x64 }
          - { os: macos-15, target: aarch64-apple-darwin, npm: darwin-arm64 }
          - { os: windows-2022, target: x86_64-pc-windows-msvc, npm: win32-x64 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - uses: taiki-e/upload-rust-binary-action@v1
        with:
          bin: proviso
          package: wasm-proviso
          target: ${{ matrix.target }}
          locked: true
          tar: all
          zip: none
          checksum: sha256
          include: LICENSE-APACHE,LICENSE-MIT
          token: ${{ github.token }}
      - run: target/${{ matrix.target }}/release/proviso test specs/max.toml
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.npm }}
          path: target/${{ matrix.target }}/release/proviso${{ runner.os == 'Windows' && '.exe' || '' }}
  publish:
    needs: binary
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          path: binaries
      - run: |
          given=()
          for binary in binaries/*/*; do given+=("$(basename "$(dirname "$binary")")=$binary"); done
          .github/release/pack-npm tarballs "${given[@]}"
      # The platforms come first, so that nobody installs the command without its binary.
      - run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          for tarball in ./tarballs/wasm-proviso-[a-z]*.tgz ./tarballs/wasm-proviso-[0-9]*.tgz; do npm publish "$tarball"; done
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
      - run: gh release edit "$GITHUB_REF_NAME" --draft=false
        env:
          GH_TOKEN: ${{ github.token }}
