"""The `gradvet` command."""
