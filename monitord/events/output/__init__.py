"""Results on their way out: sheets, JSON and files."""
