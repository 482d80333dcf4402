"""Standalone scripts that show a finding without gradvet."""
