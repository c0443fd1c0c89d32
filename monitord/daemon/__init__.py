"""The always-on part: feeds the engine from Kafka or HTTP, and commits its output with its state."""
