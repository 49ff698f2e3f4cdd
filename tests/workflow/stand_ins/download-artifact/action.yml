name: Stand-in for actions/download-artifact
description: Copies what the stand-in for upload-artifact kept.
inputs:
  name:
    description: One artifact, which must exist.
  pattern:
    description: A glob of names. It may match none.
  path:
    description: The folder to fill.
    required: true
  merge-multiple:
    description: With `true`, artifacts get no folder each.
    default: "false"
  run-id:
    description: Unused.
  github-token:
    description: Unused.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        ARTIFACT: ${{ inputs.name }}
        PATTERN: ${{ inputs.pattern }}
        FOLDER: ${{ inputs.path }}
        MERGE: ${{ inputs.merge-multiple }}
      run: |
        shopt -s nullglob
        for found in "$STAND_IN_ARTIFACTS"/${ARTIFACT:-$PATTERN}; do
          into="$FOLDER"
          if [ -z "$ARTIFACT" ] && [ "$MERGE" != true ]; then into="$FOLDER/${found##*/}"; fi
          mkdir -p "$into"
          cp -R "$found/." "$into"
        done
