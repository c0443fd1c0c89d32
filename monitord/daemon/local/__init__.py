"""The daemon without a broker."""
