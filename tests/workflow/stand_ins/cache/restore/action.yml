name: Stand-in for actions/cache/restore
description: Restores the folder that has the key, or else the latest whose key has the prefix.
inputs:
  path:
    description: One folder.
    required: true
  key:
    description: Its name in the cache.
    required: true
  restore-keys:
    description: One prefix.
    required: true
runs:
  using: composite
  steps:
    - shell: bash
      env:
        FOLDER: ${{ inputs.path }}
        KEY: ${{ inputs.key }}
        PREFIX: ${{ inputs.restore-keys }}
      run: |
        kept="$STAND_IN_PULL_REQUEST_CACHE/$KEY"
        if [ ! -e "$kept" ]; then
          kept="$(ls -t "$STAND_IN_PULL_REQUEST_CACHE/$PREFIX"* 2> /dev/null | head -1 || true)"
        fi
        if [ -n "$kept" ]; then
          mkdir -p "$FOLDER"
          tar -xf "$kept" -C "$FOLDER"
        fi
