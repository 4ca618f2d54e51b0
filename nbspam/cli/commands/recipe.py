"""nbspam recipe"""

import os
from dataclasses import dataclass
from typing import Annotated

from typer import Argument, Option

from nbspam.cli import options as shared
from nbspam.cli.output import print_lines
from nbspam.delivery.recipes import agents, daemon, doveconf, dovecot, postfix, systemd, teaching
from nbspam.errors import NbspamError
from nbspam.model.file import model_path
from nbspam.setup.config import Config
from nbspam.stores.imap.address import is_imap, parse_address

EXAMPLES = [
    "procmail >> ~/.procmailrc",
    "sieve --part commands | sh",
    "cron",
    "mutt >> ~/.muttrc",
    "systemd",
    "dovecot > set-up-dovecot.sh",
    "postfix > set-up-postfix.sh",
]
RECIPES = {
    "procmail": agents.procmail,
    "maildrop": agents.maildrop,
    "mutt": teaching.mutt,
    "notmuch": teaching.notmuch,
}
# These have parts, each of which is a method of the recipe.
PARTS = {
    "sieve": ("commands", "learn", "config"),
    "dovecot": ("unit", "config", "commands", "learn", "nightly", "timer"),
    "postfix": ("unit", "milter", "commands"),
}
_PROGRAMS = [*RECIPES, "cron", "systemd", *PARTS]


@dataclass
class DovecotOptions:
    dovecot_version: Annotated[
        str | None, Option("--dovecot-version", metavar="2.3|2.4", help="Default: the one installed.")
    ] = None
    dovecot_config: Annotated[
        str | None, Option("--dovecot-config", metavar="FILE", help="Dovecot's main file, if it is not the usual one.")
    ] = None
    prefix: Annotated[
        str | None,
        Option("--prefix", metavar="TEXT", help="Before mailboxes' names, as INBOX. is. Default: Dovecot's."),
    ] = None
    separator: Annotated[
        str | None, Option("--separator", metavar="CHARACTER", help="Within mailboxes' names. Default: Dovecot's.")
    ] = None

    def installed(self) -> doveconf.Dovecot:
        return doveconf.installed(self.dovecot_version, self.dovecot_config, self.prefix, self.separator)


@dataclass
class DaemonOptions:
    users: Annotated[
        str | None, Option("--users", metavar="DIR", help="For a server: the users' models. Default: beside the base.")
    ] = None
    socket: Annotated[str, Option("--socket", metavar="PATH", help="For a server: the daemon's.")] = daemon.SOCKET
    account: Annotated[str, Option("--account", metavar="NAME", help="For a server: the daemon's user and group.")] = (
        daemon.ACCOUNT
    )

    def plan(self, base: str | None) -> daemon.Daemon:
        return daemon.plan(agents.own_command(), model_path(base or daemon.BASE), self.users, self.socket, self.account)


def command(
    *,
    agent: Annotated[str, Argument(metavar="PROGRAM", help=f"The program to set up: {', '.join(_PROGRAMS)}.")],
    store: Annotated[
        str | None, Argument(metavar="[STORE]", help="As --maildir. For systemd and cron, it may be imaps://USER@HOST.")
    ] = None,
    maildir: Annotated[
        str | None,
        Option("--maildir", metavar="PATH", help="Where your mail is. Default: ~/Maildir, else where you trained."),
    ] = None,
    junk: Annotated[
        str | None, Option("--junk", metavar="FOLDER", help="Default: the one you have, else Junk.")
    ] = None,
    part: Annotated[
        str | None, Option("--part", metavar="NAME", help="For sieve, dovecot or postfix: print only this part.")
    ] = None,
    for_dovecot: DovecotOptions,
    for_daemon: DaemonOptions,
    reject: Annotated[
        int, Option("--reject", min=5, metavar="POINTS", help="For postfix: refuse mail with this many.")
    ] = postfix.REJECT_POINTS,
    domain: Annotated[
        str | None, Option("--domain", metavar="NAME", help="For postfix: yours, if users log in by their address.")
    ] = None,
    server: shared.Server,
    model: shared.ModelFile = None,
) -> None:
    """sieve is for one person's mail. dovecot and postfix are for a server with many users, and print a script for
    root; their --model is the shared base, by default /var/lib/nbspam/base.joblib."""
    if (name := agent.lower()) not in _PROGRAMS:
        raise NbspamError(f"there are recipes for {', '.join(_PROGRAMS)}, and none for {agent!r}")
    if part and part not in PARTS.get(name, ()):
        choices = "; ".join(f"{each} has {', '.join(parts)}" for each, parts in PARTS.items())
        raise NbspamError(f"{name} has no --part {part!r}: {choices}")
    store, config = store or maildir, server.login(model)
    sign_in = {"--password-command": server.password_command, "--token-command": server.token_command}
    if name in ("systemd", "cron"):
        store = _address(store) if store else None if config.stores else _usual_store(config)
        path = os.path.abspath(config.model)
        if name == "cron":
            print_lines(teaching.cron(agents.own_command(), store, path, sign_in))
        else:
            signs_in = bool(store) and config.chosen(store)[0].sign_in.is_stored
            print_lines(systemd.unit(agents.own_command(), store, path, {"--junk": junk} | sign_in, signs_in))
        return
    if name in ("procmail", "maildrop") and not store and os.path.exists(config.model):
        trained = config.last_trained() or ""
        store = (
            trained if is_imap(trained) and not os.path.isdir(agents.plan(config.model, None, None).maildir) else None
        )
    if store and is_imap(store):
        raise NbspamError(f"the recipe for {agent} needs a maildir; for {_address(store)}, use `nbspam recipe systemd`")
    if name in RECIPES:
        print_lines(RECIPES[name](agents.plan(model_path(model), store, junk)))
        return
    recipe: object
    if name == "sieve":
        recipe = dovecot.ForOne(agents.plan(model_path(model), store, junk), for_dovecot.installed())
    elif name == "dovecot":
        recipe = dovecot.ForAll(for_daemon.plan(model), for_dovecot.installed(), junk)
    else:
        recipe = postfix.Postfix(for_daemon.plan(model), reject, domain)
    print_lines(getattr(recipe, part or "whole")())


def _address(store: str) -> str:
    return parse_address(store).account.url() if is_imap(store) else os.path.abspath(os.path.expanduser(store))


def _usual_store(config: Config) -> str:
    usual = os.path.expanduser(agents.USUAL_MAILDIR)
    if store := usual if os.path.isdir(usual) else config.last_trained():
        return store
    raise NbspamError("no mail was given or set up; name a store, or run `nbspam setup STORE`")
