"""Features of links and hosts, and whether two hosts are of one site. Nothing is fetched."""

import binascii
import re
from collections.abc import Callable
from functools import cache
from itertools import islice

_PATH_WORD = re.compile(r"[a-z]{2,20}")
_HOST_CHARACTERS = 100
_LINK_CHARACTERS = 300
_PATH_WORDS = 8


def host_names(host: str) -> list[str]:
    """The host and the domains, or for an IP address the networks, that hold it."""
    labels = host[-_HOST_CHARACTERS:].strip(".").split(".")
    if len(labels) == 4 and labels[-1].isdigit():
        return [".".join(labels), ".".join(labels[:3]), ".".join(labels[:2])]
    names = [labels[-1], ".".join(labels[-2:]), ".".join(labels[-3:]), ".".join(labels)]
    return names[: len(labels)]


def link_host(target: str) -> str:
    return _destination(target)[2][-_LINK_CHARACTERS:].lower()


def link_features(origin: str, target: str) -> list[str]:
    scheme, user, host, port, path, query = map(str.lower, _destination(target))
    if scheme in ("cid", "data", "javascript", "tel", "file"):
        return [f"{origin}:scheme:{scheme}"]
    names = list(filter(None, host_names(host)))
    names += ["path:" + word for word in _PATH_WORD.findall(path + query, 0, _LINK_CHARACTERS)[:_PATH_WORDS]]
    if scheme:
        names.append(f"scheme:{scheme}")
    if user and scheme != "mailto":
        names.append("has:user")
    if port:
        names.append("has:port")
    if query:
        names.append("has:query")
    if host.replace(".", "").isdigit():
        names.append("has:numeric-host")
    if "%" in host or "xn--" in host or not host.isascii():
        names.append("has:disguised-host")
    return [f"{origin}:{name}" for name in names]


def same_site(host: str, other: str) -> bool:
    """Whether two hosts are in one registered domain."""
    host, other = (name.rstrip(".").removeprefix("www.") for name in (host, other))
    last_labels = host.split(".")[-2:]
    if last_labels != other.split(".")[-2:]:
        return False
    if host == other or not _may_be_public(".".join(last_labels)):
        return True
    registered = _registered_domain("xn--" in host)
    return (registered(host) or host) == (registered(other) or other)


def _may_be_public(domain: str) -> bool:
    """Whether the public suffix list may have a rule at or below this domain. If not, the list need not be parsed."""
    rules = _suffix_list()
    return (
        "xn--" in domain
        or b"%s\n" % domain.encode() in rules
        or b"\n*.%s\n" % domain.rpartition(".")[2].encode() in rules
    )


@cache
def _suffix_list() -> bytes:
    from publicsuffixlist import PSLFILE

    with open(PSLFILE, "rb") as file:
        return file.read()


@cache
def _registered_domain(in_punycode: bool) -> Callable[[str], str | None]:
    """Parsing the list takes 25 ms, and three times that with its rules in Punycode too."""
    from publicsuffixlist import PublicSuffixList

    rules = PublicSuffixList(_suffix_list(), accept_encoded_idn=in_punycode)
    lookup: Callable[[str], str | None] = rules.privatesuffix
    return lookup


# Where a link leads: its parts as a browser finds them, and the target inside a wrapper.

# The user part runs to the last @, and a backslash counts as a slash.
_LINK = r"(?s)(?:([a-zA-Z]{2,12}):[/\\]*+|//)?(?:([^/?#\\]*)@)?([^/?#:\s\\]*+)(:\d+)?([^?#]*+)(.*)"
_CONTROLS_AND_SPACE = "".join(map(chr, range(33)))
_MAX_WRAPPERS = 6
_MAX_STARS = 50
_MICROSOFT_CLOUDS = ("outlook.com", "office365.us", "outlook.cn", "partner.outlook.cn", "outlook.de", "apps.mil")
# By its domain, the parameter in which a wrapper keeps the target.
_PARAMETERS = {
    **{f".safelinks.protection.{cloud}": "url" for cloud in _MICROSOFT_CLOUDS},
    ".statics.teams.cdn.office.net": "url",
    ".trendmicro.com": "url",
    ".linkprotect.cudasvc.com": "a",
    ".google.com": "q|url",
}
_PROOFPOINT = (".urldefense.com", ".urldefense.proofpoint.com", ".urldefense.us")
_CISCO, _SOPHOS = ".secure-web.cisco.com", ".protection.sophos.com"
_WRAPPERS = (*_PARAMETERS, *_PROOFPOINT, _CISCO, _SOPHOS)
_RUN_LENGTHS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"


def _destination(target: str) -> tuple[str, ...]:
    """The scheme, user, host, port, path and query (with any fragment) of the place that the link leads to."""
    parts = _parts(target)
    for _ in range(_MAX_WRAPPERS):
        _, _, host, _, path, query = parts
        host = "." + host.lower().rstrip(".")
        if not host.endswith(_WRAPPERS) or not (inner := _wrapped(host, path, query)):
            break
        parts = _parts(inner)
    return parts


def is_case_sensitive(lowered: str) -> bool:
    """Whether the link may be of a wrapper that uses base64, and so cannot be read in lower case."""
    return "urldefense" in lowered or _SOPHOS in lowered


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
