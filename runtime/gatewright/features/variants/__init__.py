"""Compare other architectures of an agent by what they cost and what they buy.

The static tier counts tokens in the variants' files. The live tier measures them on tasks.
"""
