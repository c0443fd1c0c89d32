"""Notices drift, trains a challenger beside the champion, and swaps them. See docs/guides/retraining.md."""
