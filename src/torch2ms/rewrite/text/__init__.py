"""Source text: parsing it, and editing ranges of it."""
