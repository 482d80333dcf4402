"""`check_model`: what it asks of an adapter, and how it is run."""
