"""A partition's past events on disk, and the timelines told from them."""
