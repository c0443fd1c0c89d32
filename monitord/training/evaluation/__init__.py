"""Scoring a model's estimates against what the log went on to do."""
