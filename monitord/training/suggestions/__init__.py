"""Rules that held in every case of a training log, for a person to choose from."""
