"""A file of any format as a log."""
