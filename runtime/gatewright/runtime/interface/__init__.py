"""What users' code sees: agents, scorers, attachments and packs.

Workers import these modules, so they need the standard library only.
"""
