"""The `convert` job: draft a port, and write it with its manifest."""
