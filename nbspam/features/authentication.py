"""What the receiving server found out about a message's sender, from Authentication-Results (RFC 8601)."""

from __future__ import annotations

import re

from nbspam.features.hosts import same_site
from nbspam.mail.message import AUTHOR_FIELDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    Fields = Sequence[tuple[bytes, bytes]]

PASS, FAIL, NONE = "pass", "fail", "none"
_RESULTS, _SPF = b"authentication-results", b"received-spf"
_FAILURES = ("fail", "softfail", "hardfail")
# The properties that name the domain which a method has checked.
_CHECKED_DOMAIN = {
    "dmarc": ("header.from",),
    "dkim": ("header.d", "header.i"),
    "spf": ("smtp.mailfrom", "smtp.mail", "envelope-from"),
}
_TOKEN = r'(?s)\\.|[()";]|[^\\()";]++'
_PAIR = r"([\w.-]++)(?:/\d++)?+\s*+=\s*+(\S*+)"


def authentication(fields: Fields, domain: str) -> str:
    """PASS or FAIL for mail that claims to be from this domain, or NONE if the server has not said.

    Forwarding breaks SPF and lists break DKIM, so one pass for the sender's own site outweighs their failures.
    """
    results = list(_server_results(fields))
    outcomes = {(method, outcome) for method, outcome, _ in results}
    if ("dmarc", FAIL) in outcomes:
        return FAIL
    for method, outcome, properties in results:
        names = [properties[name] for name in _CHECKED_DOMAIN.get(method, ()) if name in properties]
        if outcome == PASS and names and same_site(names[0].rpartition("@")[2].strip("<>"), domain):
            return PASS
        # DMARC checks nothing but the From field, so a server need not name the domain.
        if outcome == PASS and method == "dmarc" and not names:
            return PASS
    has_failed = any(method in ("spf", "dkim", "compauth") and outcome in _FAILURES for method, outcome in outcomes)
    return FAIL if has_failed else NONE


def topmost_results(fields: Fields) -> Fields:
    """The highest run of fields with results. Those below the next Received are an earlier hop's, or forged."""
    found, is_at_top = dict[bytes, list[bytes]](), True
    for name, value in fields:
        if _RESULTS in found and (name == b"received" or name in AUTHOR_FIELDS):
            break
        is_at_top = is_at_top and name != b"received"
        # The server writes this field above its Received, and may write its results above or below that.
        if name == _RESULTS or (name == _SPF and (is_at_top or not found)):
            found.setdefault(name, []).append(value)
    return [(name, value) for name in (_RESULTS, _SPF) for value in found.get(name, [])[: 1 if name == _SPF else None]]


def _server_results(fields: Fields) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each result's method, outcome and properties, from the server that wrote the first field."""
    server, is_servers, has_spf = None, True, False
    for name, value in fields:
        clauses = _clauses(value.decode("latin-1").lower())
        if name == _SPF:
            clauses = [] if has_spf else ["spf=" + " ".join(clauses)]
        else:
            # Microsoft leaves out the server's name.
            writer = [] if "=" in clauses[0] else clauses.pop(0).split()[:1]
            server = writer if server is None else server
            if not (is_servers := is_servers and writer == server):
                continue
        for clause in clauses:
            if pairs := re.findall(_PAIR, clause):
                method, outcome = pairs[0]
                has_spf = has_spf or method == "spf"
                yield method, outcome, dict(reversed(pairs[1:]))


def _clauses(value: str) -> list[str]:
    """What stands between semicolons, without comments. A quoted string may be the sender's, so it stays one word."""
    clauses: list[list[str]] = [[]]
    depth, is_quoted = 0, False
    for token in re.findall(_TOKEN, value):
        if token == '"' and not depth:
            is_quoted = not is_quoted
        elif is_quoted:
            clauses[-1].append("_".join(token.split()))
        elif token == "(":
            depth += 1
        elif token == ")" and depth:
            depth -= 1
            clauses[-1].append(" ")
        elif token == ";" and not depth:
            clauses.append([])
        elif not depth:
            clauses[-1].append(token)
    return list(map("".join, clauses))
