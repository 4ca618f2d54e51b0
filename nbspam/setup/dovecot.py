"""The recipes for Dovecot: for one person, with `classify` and `learn`, or for a whole server, with the daemon."""

import os
import shutil
import sys
from dataclasses import dataclass, field

from nbspam.errors import NbspamError
from nbspam.settings import HAM, SPAM
from nbspam.setup.agents import Setup, split_name
from nbspam.setup.doveconf import DELIVER, GATE, LEARN, PROGRAM, Dovecot, Installation, Namespace
from nbspam.setup.quoting import posix_pattern, shell_file, shell_line, shell_word, sieve_list, sieve_string
from nbspam.setup.server import UNITS, Daemon
from nbspam.stores import roles
from nbspam.stores.roles import JUNK, SKIP, Names

# Two Sieve scripts: one files mail as it arrives, and the other learns from moves.

# A server may give each user a namespace of their own, which its configuration does not show.
_USUAL_NAMESPACES = [Namespace("", "."), Namespace("", "/"), Namespace("INBOX.", "."), Namespace("INBOX/", "/")]
_USUAL_NAMES = {
    SPAM: [roles.SPAM_NAMES],
    HAM: [roles.HAM_NAMES],
    SKIP: [roles.TRASH_NAMES, roles.SENT_NAMES, roles.OTHER_SKIPPED_NAMES, roles.DOUBTFUL_NAMES],
}
_TO, _FROM = "imap.mailbox", "vnd.dovecot.mailbox-from"
_NAMES_A_LINE = 6


@dataclass
class Filing:
    """All that the two scripts need to know."""

    program: str
    classify: list[str]  # The program's arguments.
    learn: dict[str, list[str]]  # Likewise, by class.
    folders: dict[str, list[Names]]  # By class. Mail goes to the first that exists, or else the first is made.
    namespace: Namespace
    roles: dict[str, str] = field(default_factory=dict)  # By folder. They come before the usual names.
    judge: str = ""  # The program for `classify`, if that is another.
    verdict_fields: tuple[str, ...] = ("X-Nbspam",)

    def mailboxes(self, label: str) -> list[str]:
        spaces = [self.namespace, *_USUAL_NAMESPACES]
        return list(dict.fromkeys(space.name(names) for names in self.folders[label] for space in spaces))

    def names_for(self, role: str) -> list[Names]:
        given = [*self.folders.get(role, []), *(split_name(name) for name in self.roles if self.roles[name] == role)]
        taken = {name.lower() for name in self.roles}
        usual = [name for text in _USUAL_NAMES[role] for name in map(str.strip, text.split(",")) if name not in taken]
        # Sieve ignores the case of ASCII letters only.
        spelt = [[name] if name.isascii() else [name, name.capitalize(), name.title()] for name in usual]
        return list(dict.fromkeys([*given, *((name,) for spellings in spelt for name in spellings)]))


def delivery(filing: Filing) -> list[str]:
    lines = ['require ["vnd.dovecot.filter", "fileinto", "mailbox", "ihave"];', ""]
    lines.append("# If the filter fails, any verdict in the message is the sender's, and no later rule must see it.")
    removal = _block(['ihave "editheader"'], [f'deleteheader "{name}";' for name in filing.verdict_fields])
    test = f"not filter {sieve_string(filing.judge or filing.program)} {sieve_list(filing.classify)}"
    lines += _block([test], [*removal, "stop;"])
    for label in filing.folders:
        mailboxes = list(map(sieve_string, filing.mailboxes(label)))
        lines.append(f'if header :matches "X-Nbspam" "{label};*" {{')
        lines += [f"    if mailboxexists {mailbox} {{ fileinto {mailbox}; stop; }}" for mailbox in mailboxes]
        lines += [f"    fileinto :create {mailboxes[0]};", "    stop;", "}"]
    return lines


def learner(filing: Filing) -> list[str]:
    """The Sieve script that learns. Dovecot runs it for every message that a client copies, moves or uploads."""

    def teach(label: str) -> str:
        return f"pipe :copy {sieve_string(filing.program)} {sieve_list(filing.learn[label])};"

    def is_named(item: str, role: str) -> list[str]:
        return _name_test(item, filing.names_for(role), "$")

    def is_within(item: str, role: str) -> list[str]:
        return _name_test(item, filing.names_for(role), "($|[./])")

    lines = ['require ["vnd.dovecot.pipe", "vnd.dovecot.imapsieve", "copy", "environment", "regex"];', ""]
    for label in filing.folders:
        if label != SPAM:
            lines += _block([f'environment "{_TO}" {sieve_list(filing.mailboxes(label))}'], [teach(label), "stop;"])
    from_junk = [
        *_block(is_named(_TO, HAM), [teach(HAM), "stop;"]),
        "# Deleting spam, or keeping it in another junk folder, does not make it ham.",
        *_block([f'environment :contains "{_TO}" ["spam", "junk"]'], ["stop;"]),
        *_block(is_within(_TO, SPAM), ["stop;"]),
        *_block(is_within(_TO, SKIP), ["stop;"]),
        teach(HAM),
        "stop;",
    ]
    lines.append("# Out of a junk folder. For an upload, Dovecot gives the same folder as source and target.")
    lines += _block(['environment "imap.cause" "COPY"'], _block(is_within(_FROM, SPAM), from_junk))
    return [*lines, "# Into one.", *_block(is_named(_TO, SPAM), [teach(SPAM)])]


def _name_test(item: str, folders: list[Names], ending: str) -> list[str]:
    """Whole names, under any prefix and with either separator."""
    patterns = ["[./]".join(map(posix_pattern, names)) for names in folders]
    keys = [
        "    " + sieve_string(f"(^|[./])({'|'.join(patterns[start : start + _NAMES_A_LINE])}){ending}")
        for start in range(0, len(patterns), _NAMES_A_LINE)
    ]
    return [f'environment :regex "{item}" [', *(f"{key}," for key in keys[:-1]), *keys[-1:], "]"]


def _block(test: list[str], commands: list[str]) -> list[str]:
    opening = "if " + "\n".join(test) + " {"
    return [*opening.split("\n"), *(f"    {command}" for command in commands), "}"]


# The two recipes. Each public method gives the lines of one `--part`.

_CLIENT_SECONDS = 8  # Dovecot allows 10.
_CATCH_UP = "nbspam-catch-up"


class ForOne:
    def __init__(self, setup: Setup, dovecot: Dovecot) -> None:
        self._program, *start = setup.command
        model = ["--model", setup.model]
        self._filing = Filing(
            PROGRAM,
            [*start, "classify", *model],
            {label: [*start, "learn", "--as", label, *model] for label in [*setup.destinations, HAM]},
            {label: [folder.names] for label, folder in setup.destinations.items()},
            dovecot.namespace,
            {"/".join(folder.names): SKIP for folder in setup.folders.skipped()} | setup.roles,
        )
        # The settings are for the whole server. Naming one user's folder would run their programs on everyone's mail.
        home, models = os.path.abspath(os.path.expanduser("~")), os.path.dirname(setup.model)
        is_at_home = models == os.path.join(home, ".nbspam") and os.path.dirname(setup.maildir) == home
        self._installation = Installation(dovecot, f"{models}/sieve", home if is_at_home else None)

    def whole(self) -> list[str]:
        rest = [
            "Do not save this over your own Sieve script. Dovecot can run it ahead of yours. With the same options:",
            "    nbspam recipe sieve --part commands | sh    saves it, and a script that learns from moves",
            "    nbspam recipe sieve --part config           prints these settings for Dovecot",
            "",
            *(f"    {line}" for line in self.config()),
        ]
        return [*delivery(self._filing), "", *(f"# {line}".rstrip() for line in rest)]

    def commands(self) -> list[str]:
        scripts = self._installation.folder
        lines = [
            shell_line("mkdir", "-p", scripts),
            *shell_file(f"{scripts}/{DELIVER}", delivery(self._filing)),
            *shell_file(f"{scripts}/{LEARN}", self.learn()),
        ]
        for folder in sorted(set(self._installation.program_folders().values())):
            lines += [shell_line("mkdir", "-p", folder), shell_line("ln", "-sf", self._program, f"{folder}/{PROGRAM}")]
        return ["set -e", *lines]

    def learn(self) -> list[str]:
        return learner(self._filing)

    def config(self) -> list[str]:
        caution = "# These paths serve every account. If there are several, use `nbspam recipe dovecot` instead."
        config = self._installation.config()
        return config if self._installation.home else [caution, *config]


class ForAll:
    def __init__(self, daemon: Daemon, dovecot: Dovecot, junk: str | None) -> None:
        self._daemon, self._config_file = daemon, dovecot.config_file
        folders = [split_name(name) for name in ([junk] if junk else [dovecot.junk() or JUNK, JUNK, "Spam"])]
        self._filing = Filing(
            PROGRAM, ["classify"], {SPAM: [SPAM], HAM: [HAM]}, {SPAM: folders}, dovecot.namespace, judge=GATE
        )
        self._filing.verdict_fields += ("X-Spam-Flag", "X-Spam-Level", "X-Spam-Status")
        self._doveadm = [shutil.which("doveadm") or "/usr/bin/doveadm", "-c", dovecot.config_file]
        folder = os.path.join(os.path.dirname(dovecot.config_file), "nbspam")
        if shell_word(folder) != folder:
            raise NbspamError(f"Dovecot cannot run a program in {folder}; use a path without spaces or other signs")
        self._installation = Installation(dovecot, folder, account=daemon.account)
        self.unit, self.config = daemon.unit, self._installation.config
        prefix, separator = dovecot.namespace
        self._options = ["--dovecot-version", dovecot.version, "--prefix", prefix, "--separator", separator]
        self._options += ["--dovecot-config", dovecot.config_file, *(["--junk", junk] if junk else [])]

    def whole(self) -> list[str]:
        config = os.path.join(os.path.dirname(self._config_file), "conf.d", "99-nbspam.conf")
        return [
            *self._daemon.steps(),
            "",
            "# Dovecot's settings (--part config).",
            *shell_file(config, self.config()),
            "",
            "# The scripts that they name (--part commands).",
            *self.commands(),
            "systemctl restart dovecot",
            "",
            "# Each night, learn from every user's folders (--part nightly and --part timer).",
            *shell_file(f"{UNITS}/{_CATCH_UP}.service", self.nightly()),
            *shell_file(f"{UNITS}/{_CATCH_UP}.timer", self.timer()),
            "systemctl daemon-reload",
            f"systemctl enable --now {_CATCH_UP}.timer",
        ]

    def learn(self) -> list[str]:
        return learner(self._filing)

    def nightly(self) -> list[str]:
        return self._daemon.catch_up_unit(f"{self._installation.folder}/{_CATCH_UP}")

    def timer(self) -> list[str]:
        timer = ["OnCalendar=03:00", "RandomizedDelaySec=1h", "Persistent=yes"]
        return [
            "[Unit]",
            "Description=nbspam, each night",
            "",
            "[Timer]",
            *timer,
            "",
            "[Install]",
            "WantedBy=timers.target",
        ]

    def commands(self) -> list[str]:
        folder = self._installation.folder
        print_learner = [*self._daemon.command, "recipe", "dovecot", "--part", "learn", *self._options]
        programs = {PROGRAM: self._client(), GATE: self._gate(), _CATCH_UP: self._catch_up()}
        return [
            "set -e",
            "umask 022",
            shell_line("mkdir", "-p", folder),
            *shell_file(f"{folder}/{DELIVER}", delivery(self._filing)),
            "# This script teaches when a user moves mail into Junk or out of it. It is not shown here, since",
            "# most of it is the names of Junk and Trash in many languages.",
            f"{shell_line(*print_learner)} > {shell_word(f'{folder}/{LEARN}')}",
            *(line for name, lines in programs.items() for line in shell_file(f"{folder}/{name}", lines)),
            shell_line("chmod", "755", *(f"{folder}/{name}" for name in programs)),
            "# Dovecot cannot save compiled scripts here itself.",
            *(shell_line("sievec", "-c", self._config_file, f"{folder}/{script}") for script in (DELIVER, LEARN)),
        ]

    def _client(self) -> list[str]:
        spamc = shell_line(shutil.which("spamc") or "/usr/bin/spamc", *self._daemon.spamc_options(_CLIENT_SECONDS))
        return [
            "#!/bin/sh",
            "# Dovecot sets USER to the account's name, so no Sieve script can speak for another.",
            'case "$1" in',
            f'    classify) exec {spamc} -x -u "$USER" ;;',
            f'    spam | ham) exec {spamc} -x -u "$USER" -L "$1" ;;',
            "esac",
            "exit 64",
        ]

    def _gate(self) -> list[str]:
        gate = [sys.executable, "-I", "-m", "nbspam.delivery.gate", self._daemon.account]
        return ["#!/bin/sh", f"exec {shell_line(*gate, f'{self._installation.folder}/{PROGRAM}', *self._doveadm)}"]

    def _catch_up(self) -> list[str]:
        daemon, doveadm = self._daemon, shell_line(*self._doveadm)
        train = shell_line(*daemon.command, "train", "--model", daemon.base, "--users", daemon.users)
        return [
            "#!/bin/sh",
            "# Learns from each user's maildir: older mail, Sent, and moves that the daemon missed.",
            f"users=$({doveadm} user '*') || exit",
            "printf '%s\\n' \"$users\" | while IFS= read -r user; do",
            f'    maildir=$({doveadm} mailbox path -u "$user" INBOX < /dev/null) || continue',
            f'    uid=$({doveadm} user -f uid -- "$user" < /dev/null) || continue',
            "    # Root would follow a link into someone else's mail.",
            '    if [ -n "$(find -L "$maildir" -type f ! -uid "$uid" -print -quit 2> /dev/null)" ]; then',
            "        printf 'nbspam: the maildir of %s has files of another owner\\n' \"$user\" >&2",
            '    elif [ -d "$maildir/cur" ]; then',
            "        # A link may be made after that check, so nbspam checks each file that it opens too.",
            f'        NBSPAM_MAIL_OWNER="$uid" {train} --user="$user" -- "$maildir" < /dev/null > /dev/null ||',
            "            printf 'nbspam: learnt nothing for %s\\n' \"$user\" >&2",
            '    elif [ -e "$maildir" ]; then',
            "        printf 'nbspam: the mail of %s is not in a maildir\\n' \"$user\" >&2",
            "    fi",
            "done",
        ]
