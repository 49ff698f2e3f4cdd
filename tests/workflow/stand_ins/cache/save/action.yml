name: Stand-in for actions/cache/save
description: Keeps a folder under a key. What is saved under a key is never replaced.
inputs:
  path:
    description: One folder.
    required: true
  key:
    description: Its name in the cache.
    required: true
runs:
  using: composite
  steps:
    - shell: bash
      env:
        FOLDER: ${{ inputs.path }}
        KEY: ${{ inputs.key }}
      run: |
        kept="$STAND_IN_PULL_REQUEST_CACHE/$KEY"
        if [ -d "$FOLDER" ] && [ ! -e "$kept" ]; then
          mkdir -p "$STAND_IN_PULL_REQUEST_CACHE"
          tar -cf "$kept" -C "$FOLDER" .
        fi
