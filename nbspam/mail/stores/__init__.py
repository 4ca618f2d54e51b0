"""Finding and reading the messages in a mail store. Nothing here writes."""
