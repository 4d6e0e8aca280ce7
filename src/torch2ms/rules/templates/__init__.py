"""From the template of a rule to the text of a port."""
