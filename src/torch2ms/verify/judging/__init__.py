"""Make the result from a recording and the answer of the port's worker. This runs in the command's own process."""
