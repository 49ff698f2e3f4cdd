name: Stand-in for actions/upload-artifact
description: Keeps a folder where the test can read it.
inputs:
  name:
    description: The artifact's name.
    required: true
  path:
    description: A single folder.
    required: true
  if-no-files-found:
    description: With `error`, a missing folder fails the step.
    default: warn
  include-hidden-files:
    description: Without `true`, hidden files are dropped, as on GitHub.
    default: "false"
  overwrite:
    description: Unused.
  retention-days:
    description: Unused.
outputs:
  artifact-url:
    description: The address from which it can be downloaded.
    value: https://github.invalid/artifacts/${{ inputs.name }}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        ARTIFACT: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
        HIDDEN: ${{ inputs.include-hidden-files }}
        WHEN_MISSING: ${{ inputs.if-no-files-found }}
      run: |
        if [ "$ARTIFACT" = "$STAND_IN_LOSE" ]; then
          echo "Lost on purpose"
        elif [ -d "$FOLDER" ]; then
          test ! -e "$STAND_IN_ARTIFACTS/$ARTIFACT"
          cp -R "$FOLDER" "$STAND_IN_ARTIFACTS/$ARTIFACT"
          if [ "$HIDDEN" != true ]; then
            find "$STAND_IN_ARTIFACTS/$ARTIFACT" -name '.*' -prune -exec rm -r {} +
          fi
        else
          test "$WHEN_MISSING" != error
        fi
