"""The daemon on Kafka. partition.py holds the exactly-once protocol, and group.py decides where it runs."""
