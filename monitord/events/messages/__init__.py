"""Messages as a batch, and a log as messages."""
