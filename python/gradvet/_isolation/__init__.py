"""Runs the function in another process, so that a crash or an endless loop ends only that."""
