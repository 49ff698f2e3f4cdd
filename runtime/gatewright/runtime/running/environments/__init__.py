"""The packages that an arm runs on when it runs from a copy of the repository.

Start at `providing`. A copy whose lock is this checkout's gets the current environment through
`sharing`. For another lock, `building` installs it once, `cache` keeps the result, and `relocating`
puts that into each copy, where it lies as it would in a checkout.
"""
