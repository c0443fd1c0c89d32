"""Made-up cases, with their true hidden states."""
