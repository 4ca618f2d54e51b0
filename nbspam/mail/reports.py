"""SpamAssassin's report, which has the spam attached to it and so gives the label away.

Identities depend on which messages count as reports, so their fields are read as written, however the parser improves.
"""

import re

from nbspam.mail.headers import written_parameters
from nbspam.mail.mime import Part

_TYPE = rb'"?[\w.+-]++ ?/ ?[\w.+-]'


def original(root: Part) -> Part:
    """The message inside a report, or else the message itself."""
    for part in root.children if root.is_container() else ():
        if part.children and written_parameters(part.headers.raw(b"content-type")).get(b"x-spam-type") == b"original":
            is_default = (root.content_type, part.content_type) == ("multipart/digest", "message/rfc822")
            if _is_split_as_written(root) and (is_default or _is_split_as_written(part)):
                return part.children[0]
    return root


def _is_split_as_written(part: Part) -> bool:
    has_boundary = not part.boundary or part.boundary in part.headers.written_boundaries()
    return has_boundary and re.match(_TYPE, part.headers.raw(b"content-type")) is not None
