name: Stand-in for actions/checkout
description: Clones the scenario's repository, with no more history than was asked for.
inputs:
  fetch-depth:
    description: The number of commits, or 0 for all.
    default: "1"
  persist-credentials:
    description: Unused, as there are none.
  lfs:
    description: With `true`, the files in Git LFS are fetched.
    default: "false"
  submodules:
    description: With `recursive`, they are checked out, with no more history than was asked for.
    default: "false"
runs:
  using: composite
  steps:
    - shell: bash
      env:
        COMMITS: ${{ inputs.fetch-depth }}
        LFS: ${{ inputs.lfs }}
        SUBMODULES: ${{ inputs.submodules }}
      run: |
        export GIT_LFS_SKIP_SMUDGE=1
        if [ "$COMMITS" = 0 ]; then COMMITS=""; fi
        git -c advice.detachedHead=false clone --quiet ${COMMITS:+"--depth=$COMMITS"} "$STAND_IN_REMOTE" .
        test "$(git rev-parse HEAD)" = "$GITHUB_SHA"
        if [ "$SUBMODULES" = recursive ]; then
          git -c protocol.file.allow=always submodule --quiet update --init --recursive ${COMMITS:+"--depth=$COMMITS"}
        fi
        if [ "$LFS" = true ]; then
          git lfs install --local && git lfs pull
          git submodule --quiet foreach --recursive 'git lfs install --local && git lfs pull'
        fi
