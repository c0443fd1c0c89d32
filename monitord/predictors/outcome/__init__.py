"""Which of the outcome activities a case will reach first."""
