"""The command line. It parses and prints, and imports what a command needs only when that command runs."""
