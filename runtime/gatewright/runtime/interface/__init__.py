"""What agents, scorers, attachments and packs are handed. It needs the standard library only."""
