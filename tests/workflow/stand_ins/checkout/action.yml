name: Stand-in for actions/checkout
description: Clones the scenario's repository, with no more history than was asked for.
inputs:
  fetch-depth:
    description: The number of commits, or 0 for all.
    default: "1"
  persist-credentials:
    description: Unused, as there are none.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        COMMITS: ${{ inputs.fetch-depth }}
      run: |
        if [ "$COMMITS" = 0 ]; then COMMITS=""; fi
        git -c advice.detachedHead=false clone --quiet ${COMMITS:+"--depth=$COMMITS"} "$STAND_IN_REMOTE" .
        test "$(git rev-parse HEAD)" = "$GITHUB_SHA"
