"""Compiled kernels over arrays. They know nothing of cases' names, Kafka or settings."""
