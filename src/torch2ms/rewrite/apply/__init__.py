"""Apply the rules at one call, name, attribute or operator."""
