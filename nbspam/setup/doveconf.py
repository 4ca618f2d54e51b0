"""Dovecot's settings: reading those that are there, and writing ours so that they fit in beside them."""

import os
import re
import shutil
import subprocess
import warnings
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from nbspam.errors import NbspamError
from nbspam.setup.quoting import sieve_string

VERSIONS = ("2.3", "2.4")
_USUAL_CONFIG = "/etc/dovecot/dovecot.conf"
_SECONDS = 30


class Namespace(NamedTuple):
    prefix: str
    separator: str

    def name(self, names: tuple[str, ...]) -> str:
        """A folder's name as IMAP and Sieve write it. `names` may start with the prefix already."""
        return self.prefix + self.separator.join(names).removeprefix(self.prefix)


@dataclass
class Dovecot:
    version: str
    config_file: str
    settings: dict[str, str]  # By path, such as "namespace inbox/prefix".
    namespace: Namespace  # That of the inbox.

    def sieve_setting(self, name: str) -> str:
        return self.settings.get(f"plugin/{name}") or self.settings.get(name, "")

    def junk(self) -> str | None:
        """The mailbox that clients are told to use for junk."""
        for path, value in self.settings.items():
            if (found := re.search(r'\bmailbox "?(.+?)"?/special_use$', path)) and "\\junk" in value.lower():
                return found[1]
        return None


def installed(version: str | None, config_file: str | None, prefix: str | None, separator: str | None) -> Dovecot:
    """Whatever is not given is asked of Dovecot."""
    if version not in (None, *VERSIONS):
        raise NbspamError(f"--dovecot-version must be {' or '.join(VERSIONS)}, not {version!r}")
    if separator is not None and len(separator) != 1:
        raise NbspamError(f"--separator must be one character, such as / or a dot, not {separator!r}")
    try:
        text = _output("doveconf", "-n", *(["-c", config_file] if config_file else []))
    except NbspamError as fault:
        if config_file:
            raise
        warnings.warn(f"{fault}; this recipe takes Dovecot to have no Sieve settings yet", stacklevel=1)
        text = ""
    settings = _parse(text)
    heading = re.match(r"# [^:\n]*: (/.+)", text)
    config_file = config_file or (heading[1] if heading else _USUAL_CONFIG)
    namespace = _namespace(settings, prefix, separator)
    return Dovecot(version or _version(), os.path.abspath(config_file), settings, namespace)


def _version() -> str:
    try:
        is_older = re.match(r"2\.[0-3]\.", _output("dovecot", "--version"))
    except NbspamError as fault:
        warnings.warn(f"{fault}; this recipe is for 2.3, and --dovecot-version 2.4 gives the other", stacklevel=1)
        return "2.3"
    return "2.3" if is_older else "2.4"


def _output(name: str, *arguments: str) -> str:
    program = shutil.which(name) or shutil.which(name, path="/usr/local/sbin:/usr/sbin:/usr/local/bin:/usr/bin")
    if not program:
        raise NbspamError(f"{name} is not installed")
    try:
        done = subprocess.run(
            [program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as fault:
        raise NbspamError(f"cannot run {name}: {fault}") from None
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise NbspamError(f"{name} failed: {cause}")
    return str(done.stdout)


def _parse(text: str) -> dict[str, str]:
    settings: dict[str, str] = {}
    sections: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if setting := re.fullmatch(r"([^\s#]+) = ?(.*)", line):
            quoted = re.fullmatch(r'"(.*)"', setting[2])
            settings["/".join([*sections, setting[1]])] = re.sub(r"\\(.)", r"\1", quoted[1]) if quoted else setting[2]
        elif line.endswith(" {"):
            sections.append(line.removesuffix(" {"))
        elif line == "}":
            del sections[-1:]
    return settings


def _namespace(settings: dict[str, str], prefix: str | None, separator: str | None) -> Namespace:
    inbox = next((path for path, value in settings.items() if path.endswith("/inbox") and value == "yes"), "")
    section = inbox.removesuffix("/inbox")
    if prefix is None:
        prefix, separator = settings.get(f"{section}/prefix", ""), separator or settings.get(f"{section}/separator")
    # A prefix ends with the separator. Without either, Maildir++ has a dot, and the other layouts a slash.
    layout = " ".join(settings.get(name, "") for name in ("mail_location", "mail_driver", "mailbox_list_layout"))
    by_layout = "/" if re.search(r"^\s*(?:m|[sm]?d)box\b|\b(?:fs|index)\s*$|LAYOUT=(?:fs|index)", layout) else "."
    separator = separator or re.sub(r"\w", "", prefix[-1:]) or settings.get(f"{section}/separator") or by_layout
    return Namespace(prefix and prefix.removesuffix(separator) + separator, separator)


# The settings that make Dovecot run our two Sieve scripts, in the syntax of 2.3 or of 2.4.

DELIVER, LEARN, PROGRAM = "deliver.sieve", "learn.sieve", "nbspam"
GATE = "nbspam-gate"
_SIEVE_PLUGINS = ["sieve_extprograms", "sieve_imapsieve"]
_EXTENSIONS = ["vnd.dovecot.filter", "vnd.dovecot.pipe"]
# Without the first two, Dovecot delivers mail without running any script.
_MAIL_PLUGINS = {"lda": "sieve", "lmtp": "sieve", "imap": "imap_sieve"}


@dataclass
class Installation:
    dovecot: Dovecot
    folder: str  # It holds the scripts.
    home: str | None = None  # If given, `folder` is in it, and Dovecot looks in each user's own instead.
    account: str | None = None  # If given, the program runs as this, and Sieve reaches it through a socket.

    def program_folders(self) -> dict[str, str]:
        """Where our program goes, by setting. Each setting names one folder, so we share any that is in use."""
        sort, ours = ("socket", ".") if self.account else ("bin", f"{self.folder}/bin")
        folders = {}
        for setting in (f"sieve_filter_{sort}_dir", f"sieve_pipe_{sort}_dir"):
            value = self.dovecot.sieve_setting(setting)
            is_taken = value and not self._is_ours(value)
            if is_taken and re.search("^~|%", value):
                raise NbspamError(f"Dovecot's {setting} is {value}; make it one folder for all users, or unset it")
            folders[setting] = value if is_taken else ours
        return folders

    def config(self) -> list[str]:
        lines = [f"# nbspam, for Dovecot {self.dovecot.version}. It must come after the other settings."]
        lines += ["# Clients show only the folders that are subscribed to.", "lda_mailbox_autosubscribe = yes"]
        lines += self._config_2_3() if self.dovecot.version == "2.3" else self._config_2_4()
        if self.account:
            # A program that Sieve started itself would lose `mail_access_groups`, and with it the daemon's socket.
            lines += self._service(PROGRAM, self.account, [f"group = {self.account}", "mode = 0660"])
            lines.append(
                "# Anyone may connect, since dovecot-lda runs as the user. It checks who they are, and cannot teach."
            )
            lines += self._service(GATE, "root", ["mode = 0666"])
        return lines

    def _config_2_3(self) -> list[str]:
        """A setting replaces any earlier one, so our lists repeat its values, and we take unused numbers."""
        dovecot, lines = self.dovecot, []
        if self.account:
            groups = _with(dovecot.settings.get("mail_access_groups", ""), [self.account])
            lines.append(f"mail_access_groups = {groups}")
        for protocol, plugin in _MAIL_PLUGINS.items():
            lines += _section(f"protocol {protocol}", [f"mail_plugins = $mail_plugins {plugin}"])
        extensions = [f"+{name}" for name in _EXTENSIONS + self._editheader()]
        mailbox = self._free("imapsieve_mailbox{}", "1", "_name", "_before")
        settings = {
            "sieve_plugins": _with(dovecot.sieve_setting("sieve_plugins"), _SIEVE_PLUGINS),
            "sieve_global_extensions": _with(dovecot.sieve_setting("sieve_global_extensions"), extensions),
            **{setting: self._path(folder, "%h") for setting, folder in self.program_folders().items()},
            self._free("sieve_before{}", "", "", ""): self._path(f"{self.folder}/{DELIVER}", "%h"),
            f"{mailbox}_name": "*",
            f"{mailbox}_causes": "COPY APPEND",
            f"{mailbox}_before": self._path(f"{self.folder}/{LEARN}", "%h"),
        }
        return lines + _section("plugin", [f"{name} = {value}" for name, value in settings.items()])

    def _config_2_4(self) -> list[str]:
        lines = _switches("mail_access_groups", [self.account]) if self.account else []
        for protocol, plugin in _MAIL_PLUGINS.items():
            lines += _section(f"protocol {protocol}", _switches("mail_plugins", [plugin]))
        lines += _switches("sieve_plugins", _SIEVE_PLUGINS)
        lines += _switches("sieve_global_extensions", _EXTENSIONS + self._editheader())
        # In IMAP, 2.4.1 has no way to say "the user's home" in these.
        lines += [f"{setting} = {self._path(folder)}" for setting, folder in self.program_folders().items()]
        for name, cause, script in (("deliver", "delivery", DELIVER), ("learn", "copy append", LEARN)):
            settings = ["type = before", f"cause = {cause}", "path = " + self._path(f"{self.folder}/{script}", "~")]
            lines += _section(f"sieve_script nbspam-{name}", settings)
        return lines

    def _editheader(self) -> list[str]:
        """The extension editheader, unless users have it already: listing it as global would take it from them."""
        setting = self.dovecot.sieve_setting
        has_it = "editheader" in setting("sieve_extensions") or setting("sieve_extensions/editheader") == "yes"
        return [] if has_it else ["editheader"]

    def _service(self, program: str, user: str, access: list[str]) -> list[str]:
        lines = [f"executable = script -e USER {self.folder}/{program}", f"user = {user}", "client_limit = 1"]
        for folder in sorted(set(self.program_folders().values())):
            lines += _section(f"unix_listener {os.path.normpath(f'{folder}/{program}')}", access)
        return _section(f"service {program}", lines)

    def _is_ours(self, value: str) -> bool:
        """Whether a setting's value comes from an earlier run of `recipe sieve` or `recipe dovecot`."""
        return f"{self.folder}/" in value or bool(re.search(r"/\.?nbspam/", value))

    def _free(self, pattern: str, first: str, in_use: str, script: str) -> str:
        """The first name in a numbered series of settings that is unused, or that runs a script of ours.

        `first` stands for the number 1. `in_use` and `script` are the suffixes of the settings that tell each of those.
        """
        setting = self.dovecot.sieve_setting
        names = (pattern.format(first if number == 1 else number) for number in count(1))
        return next(name for name in names if not setting(name + in_use) or self._is_ours(setting(name + script)))

    def _path(self, path: str, home: str | None = None) -> str:
        """`home` is how this setting says "the user's home"."""
        is_old, start = self.dovecot.version == "2.3", ""
        if home and self.home and path.startswith(f"{self.folder}/"):
            start, path = f"{home}/", os.path.relpath(path, self.home)
        if is_old and ";" in path:
            raise NbspamError(f"Dovecot cannot take the ; in {path}; rename that folder")
        return sieve_string(start + (path.replace("%", "%%") if is_old else path.replace("%{", "%%{")))


def _with(words: str, more: list[str]) -> str:
    return " ".join(dict.fromkeys([*words.replace(",", " ").split(), *more]))


def _section(heading: str, lines: list[str]) -> list[str]:
    return [f"{heading} {{", *(f"  {line}" for line in lines), "}"]


def _switches(setting: str, names: list[str]) -> list[str]:
    return _section(setting, [f"{name} = yes" for name in names])
