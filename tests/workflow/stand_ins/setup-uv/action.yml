name: Stand-in for astral-sh/setup-uv
description: Puts a folder that holds uv and a bare Python on PATH.
inputs:
  enable-cache:
    description: Unused, as the runner's jobs share uv's cache anyway.
  cache-dependency-glob:
    description: Unused.
  python-version:
    description: Becomes UV_PYTHON.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        VERSION: ${{ inputs.python-version }}
      run: |
        echo "$STAND_IN_PROGRAMS" >> "$GITHUB_PATH"
        if [ -n "$VERSION" ]; then echo "UV_PYTHON=$VERSION" >> "$GITHUB_ENV"; fi
