"""Merge a file's new conversion into the port's edited copy, with the last conversion as the base."""
