"""What is remembered of cases, and when each next needs attention."""
