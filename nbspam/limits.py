"""Bounds on the work that one message can cause. They shape features, so they belong to the feature-set version."""

MESSAGE_BYTES = 64 * 2**20
HEADER_BYTES = 2**20
HEADER_FIELDS = 1_000
FIELD_BYTES = 16_384
PARTS = 1_000
NESTING = 40
HTML_BYTES = 2 * 2**20
HTML_DEPTH = 1_000
LINKS = 2_000
TEXT_CHARACTERS = 500_000
WORD_CHARACTERS = 64
