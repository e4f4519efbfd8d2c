"""Learning from photos, and measuring what it is worth."""
