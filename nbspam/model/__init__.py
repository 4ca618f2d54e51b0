"""Beliefs on disk: the file format, safe writing, and the record of learnt messages."""
