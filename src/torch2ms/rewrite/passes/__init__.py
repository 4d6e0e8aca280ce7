"""Rewrites that span statements: classes, writes, training steps, imports."""
