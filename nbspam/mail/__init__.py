"""Bytes to messages: stores, MIME, HTML and the verdict header."""
