name: Proviso
description: Check WebAssembly guests against their contracts, and fail on what broke or never ran
inputs:
  specs:
    description: Specs, or folders of them, one to a line.
    default: specs
  guest:
    description: A guest to use in place of the one that a spec names
  baseline:
    description: A catalog whose properties and scenarios must all still be as they were
  shard:
    description: With `K/N`, only that share of the scenarios runs
  partial:
    description: With `true`, what was never hit is left to a later `proviso report`
    default: "false"
  events:
    description: Where to write the event log
  junit:
    description: Where to write a JUnit report
  html:
    description: Where to write an HTML report
  install-only:
    description: With `true`, Proviso is put on PATH for later steps, and no gate is run
    default: "false"
runs:
  using: composite
  steps:
    - id: release
      shell: bash
      env:
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
        GH_TOKEN: ${{ github.token }}
      run: '"$GITHUB_ACTION_PATH/.github/action/download" "$RUNNER_TEMP/proviso" >>"$GITHUB_OUTPUT"'
    - id: source
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/digest" >>"$GITHUB_OUTPUT"'
    - id: cache
      if: steps.release.outputs.found != 'true'
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/proviso
        key: proviso-${{ runner.os }}-${{ steps.source.outputs.os-version }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - if: steps.release.outputs.found != 'true' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      # From its own folder, so that a `rust-toolchain.toml` for the guests has no say.
      working-directory: ${{ github.action_path }}
      run: cargo install --locked --path host --root "$RUNNER_TEMP/proviso"
    # Saved before the gate, which would otherwise have to pass for the build to be kept.
    - if: steps.release.outputs.found != 'true' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/proviso
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      run: echo "$RUNNER_TEMP/proviso/bin" >>"$GITHUB_PATH"
    - shell: bash
      # Inputs go through the environment, so that none is read as shell code.
      env:
        SPECS: ${{ inputs.specs }}
        GUEST: ${{ inputs.guest }}
        BASELINE: ${{ inputs.baseline }}
        SHARD: ${{ inputs.shard }}
        PARTIAL: ${{ inputs.partial }}
        EVENTS: ${{ inputs.events }}
        JUNIT: ${{ inputs.junit }}
        HTML: ${{ inputs.html }}
        INSTALL_ONLY: ${{ inputs.install-only }}
      run: '"$GITHUB_ACTION_PATH/.github/action/gate"'
