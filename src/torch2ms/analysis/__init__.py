"""What names refer to and what kind of value each expression has, across files."""
