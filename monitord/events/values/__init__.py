"""Times, numbers and texts as they are written, read alike from files and from messages."""
