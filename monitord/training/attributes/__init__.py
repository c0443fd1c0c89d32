"""Which further columns a model reads (`choice`), and how they become features (`encoding`)."""
