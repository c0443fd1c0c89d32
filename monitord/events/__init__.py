"""Files and messages become one columnar batch."""
