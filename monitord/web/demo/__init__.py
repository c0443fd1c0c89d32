"""What `monitord demo` shows, and the running of it."""
