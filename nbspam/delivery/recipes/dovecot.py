"""Dovecot for one person, with `classify` and `learn`, or for a whole server, with the daemon."""

import os
import shutil
import sys

from nbspam.delivery.recipes import sieve
from nbspam.delivery.recipes.agents import Setup
from nbspam.delivery.recipes.daemon import UNITS, Daemon
from nbspam.delivery.recipes.doveconf import Dovecot
from nbspam.delivery.recipes.dovecot_config import DELIVER, GATE, LEARN, PROGRAM, Installation
from nbspam.delivery.recipes.folders import JUNK, split_name
from nbspam.delivery.recipes.quoting import shell_file, shell_line, shell_word
from nbspam.errors import NbspamError
from nbspam.settings import HAM, SPAM
from nbspam.stores.roles import SKIP

_CLIENT_SECONDS = 8  # Dovecot allows 10.
_CATCH_UP = "nbspam-catch-up"


class ForOne:
    def __init__(self, setup: Setup, dovecot: Dovecot) -> None:
        self._program, *start = setup.command
        model = ["--model", setup.model]
        self._filing = sieve.Filing(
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
        return [*sieve.delivery(self._filing), "", *(f"# {line}".rstrip() for line in rest)]

    def commands(self) -> list[str]:
        scripts = self._installation.folder
        lines = [
            shell_line("mkdir", "-p", scripts),
            *shell_file(f"{scripts}/{DELIVER}", sieve.delivery(self._filing)),
            *shell_file(f"{scripts}/{LEARN}", self.learn()),
        ]
        for folder in sorted(set(self._installation.program_folders().values())):
            lines += [shell_line("mkdir", "-p", folder), shell_line("ln", "-sf", self._program, f"{folder}/{PROGRAM}")]
        return ["set -e", *lines]

    def learn(self) -> list[str]:
        return sieve.learner(self._filing)

    def config(self) -> list[str]:
        caution = "# These paths serve every account. If there are several, use `nbspam recipe dovecot` instead."
        return [caution] * (not self._installation.home) + self._installation.config()


class ForAll:
    def __init__(self, daemon: Daemon, dovecot: Dovecot, junk: str | None) -> None:
        self._daemon, self._config_file = daemon, dovecot.config_file
        folders = [split_name(name) for name in ([junk] if junk else [dovecot.junk() or JUNK, JUNK, "Spam"])]
        self._filing = sieve.Filing(
            PROGRAM, ["classify"], {SPAM: [SPAM], HAM: [HAM]}, {SPAM: folders}, dovecot.namespace, judge=GATE
        )
        self._filing.verdict_fields += ("X-Spam-Flag", "X-Spam-Level", "X-Spam-Status")
        self._doveadm = [shutil.which("doveadm") or "/usr/bin/doveadm", "-c", dovecot.config_file]
        folder = os.path.join(os.path.dirname(dovecot.config_file), "nbspam")
        if shell_word(folder) != folder:
            raise NbspamError(f"Dovecot cannot run a program in {folder}; use a path without spaces or other signs")
        self._installation = Installation(dovecot, folder, account=daemon.account)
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

    def unit(self) -> list[str]:
        return self._daemon.unit()

    def learn(self) -> list[str]:
        return sieve.learner(self._filing)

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

    def config(self) -> list[str]:
        return self._installation.config()

    def commands(self) -> list[str]:
        folder = self._installation.folder
        print_learner = [*self._daemon.command, "recipe", "dovecot", "--part", "learn", *self._options]
        programs = {PROGRAM: self._client(), GATE: self._gate(), _CATCH_UP: self._catch_up()}
        return [
            "set -e",
            "umask 022",
            shell_line("mkdir", "-p", folder),
            *shell_file(f"{folder}/{DELIVER}", sieve.delivery(self._filing)),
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
        gate = [sys.executable, "-I", "-m", "nbspam.delivery.spamd.gate", self._daemon.account]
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
            f'        {train} --user="$user" -- "$maildir" < /dev/null > /dev/null ||',
            "            printf 'nbspam: learnt nothing for %s\\n' \"$user\" >&2",
            '    elif [ -e "$maildir" ]; then',
            "        printf 'nbspam: the mail of %s is not in a maildir\\n' \"$user\" >&2",
            "    fi",
            "done",
        ]
