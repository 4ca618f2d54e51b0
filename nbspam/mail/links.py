"""Where a link leads: its parts as a browser finds them, and the target inside a wrapper. Nothing is fetched."""

import binascii
import re
from itertools import islice

# The user part runs to the last @, and a backslash counts as a slash.
_LINK = r"(?s)(?:([a-zA-Z]{2,12}):[/\\]*+|//)?(?:([^/?#\\]*)@)?([^/?#:\s\\]*+)(:\d+)?([^?#]*+)(.*)"
_CONTROLS_AND_SPACE = "".join(map(chr, range(33)))
_MAX_WRAPPERS = 6
_MAX_STARS = 50
# By its domain, the parameter in which a wrapper keeps the target.
_PARAMETERS = {
    **dict.fromkeys((".safelinks.protection.outlook.com", ".safelinks.protection.office365.us"), "url"),
    **dict.fromkeys((".safelinks.protection.outlook.cn", ".safelinks.protection.partner.outlook.cn"), "url"),
    **dict.fromkeys((".safelinks.protection.outlook.de", ".safelinks.protection.apps.mil"), "url"),
    **dict.fromkeys((".statics.teams.cdn.office.net", ".trendmicro.com"), "url"),
    ".linkprotect.cudasvc.com": "a",
    ".google.com": "q|url",
}
_PROOFPOINT = (".urldefense.com", ".urldefense.proofpoint.com", ".urldefense.us")
_CISCO, _SOPHOS = ".secure-web.cisco.com", ".protection.sophos.com"
_WRAPPERS = (*_PARAMETERS, *_PROOFPOINT, _CISCO, _SOPHOS)
_RUN_LENGTHS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"


def destination(target: str) -> tuple[str, ...]:
    """The scheme, user, host, port, path and query (with any fragment) of the place that the link leads to."""
    parts = _parts(target)
    for _ in range(_MAX_WRAPPERS):
        host = "." + parts[2].lower().rstrip(".")
        if not host.endswith(_WRAPPERS) or not (inner := _wrapped(host, parts[4], parts[5])):
            break
        parts = _parts(inner)
    return parts


def is_case_sensitive(lowered: str) -> bool:
    """Whether the link may be of a wrapper that uses base64, and so cannot be read in lower case."""
    return "urldefense" in lowered or _SOPHOS in lowered


def resolved(base: str, target: str) -> str:
    """The target of a link in a document that has a <base>."""
    from urllib.parse import urljoin

    try:
        return urljoin(base.strip(), target.strip())
    except ValueError:
        return target


def _parts(target: str) -> tuple[str, ...]:
    target = target.strip(_CONTROLS_AND_SPACE).replace("\n", "").replace("\r", "").replace("\t", "").strip()
    link = re.match(_LINK, target)
    assert link  # Every part is optional.
    return link.groups("")


def _wrapped(host: str, path: str, query: str) -> str:
    from urllib.parse import unquote

    if host.endswith(_PROOFPOINT):
        if path.startswith("/v3/__"):
            return _proofpoint_v3(path[6:] + query)
        target = _parameter("u", query)
        return unquote(target.replace("-", "%").replace("_", "/") if path.startswith("/v2/") else target)
    if host.endswith(_SOPHOS):
        return _from_base64(unquote(_parameter("u", query)))
    if host.endswith(_CISCO):
        return unquote(path.split("/", 2)[2]) if path.count("/") > 1 else ""
    if host.endswith(".google.com") and path != "/url":
        return ""
    return unquote(_parameter(next(name for domain, name in _PARAMETERS.items() if host.endswith(domain)), query))


def _parameter(names: str, query: str) -> str:
    found = re.search(rf"(?i)[?&](?:amp;)?(?:{names})=([^&#]++)", query)
    return found[1] if found else ""


def _proofpoint_v3(rest: str) -> str:
    """TARGET__;CHARACTERS!..., where * in the target stands for the next character, and **A for two, **B for three."""
    target, _, trailer = rest.partition("__;")
    characters = iter(_from_base64(trailer.partition("!")[0]))

    def restored(stars: re.Match[str]) -> str:
        return "".join(islice(characters, _RUN_LENGTHS.index(stars[1]) + 2 if stars[1] else 1)) or stars[0]

    return re.sub(r"\*(?:\*([A-Za-z0-9_-]))?", restored, target.removesuffix("__"), count=_MAX_STARS)


def _from_base64(text: str) -> str:
    try:
        return binascii.a2b_base64(text.replace("-", "+").replace("_", "/") + "==").decode(errors="replace")
    except ValueError:
        return ""
