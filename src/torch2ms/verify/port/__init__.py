"""The worker that runs the MindSpore program against a recording."""
