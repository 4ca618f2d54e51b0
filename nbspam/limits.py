"""Bounds on the work that one message can cause."""

# Identities depend on these five.
MESSAGE_BYTES = 64 * 2**20
HEADER_BYTES = 2**20
HEADER_FIELDS = 1_000
FIELD_BYTES = 16_384
VERDICT_SEARCH_BYTES = 2 * HEADER_BYTES

NESTING = 40
# Once the author's fields, or the others, pass the first size, each further one gives features only up to the second.
WHOLE_FIELDS_BYTES = 2**15
SHORT_FIELD_BYTES = 100
HTML_DEPTH = 1_000
ATTACHMENT_CHARACTERS = 50_000
LINKS = 2_000
WORD_CHARACTERS = 64

# The budget for reading a message's body, and the prices that are paid from it. A price is roughly the nanoseconds
# that the costliest such thing takes, with all that is done to it later. No clock is read, so results repeat.
WORK = 1_600_000_000
COPIED_BYTE = 20  # Evening out how the message was saved, and delivering it.
SEARCHED_BYTE = 3
BOUNDARY_LINE = 1_500
PART = 100_000
HEADER_LINE = 1_500
HEADER_BYTE = 40
PARSED_FIELD_BYTE = 1_200
ENCODED_BYTE = 15
BASE64_PADDING = 2_000
QUOTED_PRINTABLE_ESCAPE = 300
DECODED_BYTE = 100
ASN1_VALUE = 2_000
FLOWED_LINE = 1_000
CALENDAR_LINE = 4_000
DOCUMENT = 150_000
TAG = 5_000
OPEN_TAG = 10
ENTITY = 700
PROPERTY = 4_000
STYLE = 50_000
STYLE_CHARACTER = 300
SELECTOR = 6_000
LINK = 30_000
LINK_CHARACTER = 300
TEXT_BYTE = 400
WORD = 2_500
DIRECTION_CONTROL = 10_000
NEW_WORD_BYTE = 2_000  # Twice this outside ASCII, where words may be disguised.
NEW_CHARACTER = 50_000
