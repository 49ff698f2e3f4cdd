name: Stand-in for actions/cache
description: Restores a folder by its key, and saves it after a job that has passed.
inputs:
  path:
    description: One folder, which may start with `~`.
    required: true
  key:
    description: Its name in the cache. What is saved under a key is never replaced.
    required: true
runs:
  using: node20
  main: cache.js
  post: cache.js
  post-if: success()
