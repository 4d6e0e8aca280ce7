"""What a port needs to run with converted libraries."""
