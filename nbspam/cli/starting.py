"""The commands that set it up."""

import os
from dataclasses import dataclass
from typing import Annotated

from typer import Argument, Option, confirm

from nbspam.bulk import Workers, read_samples
from nbspam.cli import options as shared
from nbspam.cli.options import examples
from nbspam.cli.output import heading_cells, plural, print_lines, print_table, say, shortened
from nbspam.cli.training import preview_and_report, train_and_report
from nbspam.delivery.folders import open_mailbox
from nbspam.delivery.sort import Options, Outcome, Sorter
from nbspam.errors import ModelError, NbspamError, TooFewMessages, printable
from nbspam.kinds.everyday import bundled
from nbspam.model.file import model_path
from nbspam.model.state import Model
from nbspam.model.writing import check_writable
from nbspam.scoring.explanation import Explanation, explain, is_plain, profiles
from nbspam.scoring.verdict import Verdict
from nbspam.settings import HAM, SPAM, Settings
from nbspam.setup import agents, doveconf, dovecot, service
from nbspam.setup.agents import own_command
from nbspam.setup.config import Config, Configured, Provider, resolved
from nbspam.setup.server import ACCOUNT, BASE, REJECT_POINTS, SOCKET, Daemon, Postfix, plan
from nbspam.stores.login import Locked, Login, SignIn, is_imap, keep_in_keyring, parse_address
from nbspam.stores.sources import Source, Sources, all_mail
from nbspam.stores.store import Cache, Mailbox
from nbspam.training.learner import Learner
from nbspam.training.train import TrainingOptions

# A filter trained in memory on the made-up sample that ships with nbspam.


def demonstrate() -> tuple[Model, list[tuple[str, Explanation]]]:
    """The model, and the subject and explanation of each of a few others."""
    folder, learner = bundled("corpora", "sample"), Learner(model := Model(Settings()))
    sources = Sources([Source(f"{folder}/{label}", label) for label in (HAM, SPAM)])
    learner.learn_all(sample for sample, _, _ in read_samples(sources, model.kind.feature_spec, Workers()))
    learner.consolidate()
    others = all_mail([f"{folder}/try"]).read()
    return model, [(each.subject, explain(model, entry.loaded().data)) for each, entry, _ in others]


_REASONS = 3


@examples("")
def demo_command(model: shared.UnusedModel = None) -> None:
    """It reads none of your mail, and writes nothing."""
    trained, judged = demonstrate()
    counts = trained.message_counts()
    print(f"Learnt {counts[HAM]} good messages (ham) and {counts[SPAM]} spam from a made-up sample.")
    for subject, found in judged:
        verdict = found.verdict
        say(f'\n"{subject}" {_in_words(verdict)}')
        reasons = [reason for reason in found.reasons(verdict.score) if is_plain(reason.strongest.name)][:_REASONS]
        seen = profiles(trained, [reason.strongest.key for reason in reasons])
        rows = [
            [f"  {shortened(reason.description, 40)}", *profile.messages.values()]
            for reason, profile in zip(reasons, seen, strict=True)
        ]
        print_table(["  It has", *(f">Seen in {name}" for name in counts)], rows)
    print("\nNext, on your own mail: nbspam setup pat@example.org, or nbspam setup ~/Maildir")


def _in_words(verdict: Verdict) -> str:
    if verdict.label == SPAM:
        return "is spam."
    if verdict.label == HAM:
        return "is good mail."
    if verdict.score > 0:
        return "looks like spam, but not surely enough to junk, so it is marked unsure and stays in the inbox."
    return "could be either, so it is marked unsure and stays in the inbox."


# Of downloading. Later runs go on with the older mail.
_TRAINING_SECONDS, _PREVIEW_SECONDS = 60, 10
_MOVES_SHOWN = 20


@examples("pat@gmail.com", "imaps://pat@mail.example.org --password-command 'pass mail'", "~/Mail --yes")
def setup_command(
    *,
    store: Annotated[str, Argument(metavar="STORE", help="An e-mail address, imaps://USER@HOST, or a maildir.")],
    server: shared.Server,
    roles: shared.Roles = None,
    yes: Annotated[bool, Option("--yes", help="Ask nothing, and install no service.")] = False,
    model: shared.ModelFile = None,
) -> None:
    """It signs in, shows the folders, trains, and shows what `sort` would move. It moves nothing itself.

    Afterwards a bare train, sort, review or doctor covers this store too.
    """
    config, (address, provider) = server.login(model), resolved(store)
    check_writable(config.model)
    earlier = next((each for each in config.stores if each.key == Configured(address).key), Configured(address))
    login = _login(config.given, earlier.sign_in, provider, yes) if is_imap(address) else Login()
    mailbox = open_mailbox(address, login, Cache(config.model), _PREVIEW_SECONDS)
    mailbox.connect()
    sources = Sources([Source(address)], shared.roles_of(roles), login=login)
    sources.cache = Cache(config.model)
    try:
        preview_and_report(sources, TrainingOptions(), model, as_json=False)
        if not (yes or confirm("\nLearn from these folders?", default=True)):
            say("Nothing was learnt or set up. To change a folder's class, add --role FOLDER=spam, ham or skip.")
            return
        print()
        sources = Sources([Source(address)], shared.roles_of(roles), login=login)
        train_and_report(
            sources, TrainingOptions(), Workers(), model, as_json=False, seconds=_TRAINING_SECONDS, is_brief=True
        )
    except TooFewMessages as fault:
        say(f"There is too little to learn from yet: {str(fault).partition(';')[0]}.")
    _show_moves(mailbox, config.model, earlier.junk)
    config.add(Configured(address, _kept(address, login, yes) if is_imap(address) else SignIn(), earlier.junk))
    print(f"\nSaved in {printable(config.path)}.")
    _offer_service(config, yes, f" --model {model}" if model else "")


def _login(given: SignIn, earlier: SignIn, provider: Provider | None, yes: bool) -> Login:
    """A password in the keyring is asked for again, since this is how to change it."""
    has_secret = bool(os.environ.get("NBSPAM_PASSWORD") or os.environ.get("NBSPAM_TOKEN"))
    if not given.is_stored and (not earlier.keyring or (yes and not has_secret)):
        given = earlier
    trusted = os.environ.get("SSL_CERT_FILE", "")
    login = Login()
    login.given = given._replace(
        certificate=os.path.abspath(trusted) if os.path.isfile(trusted) else earlier.certificate
    )
    if provider:
        say(f"{provider.name} is at {provider.host}, and needs {provider.needs}.\n")
    if provider and provider.needs_token and not login.given.is_token:
        raise NbspamError(f"{provider.name} takes no password; give --token-command")
    if yes and not (given.is_stored or has_secret):
        raise NbspamError("--yes asks for no password; give --password-command or set $NBSPAM_PASSWORD")
    return login


def _kept(address: str, login: Login, yes: bool) -> SignIn:
    if login.given.is_stored:
        return login.given
    if login.given.is_token:
        say("\nA token expires, so it is not kept. Later runs need --token-command or $NBSPAM_TOKEN.")
    elif yes or confirm("\nKeep the password in the system's keyring?", default=True):
        account = parse_address(address).account
        try:
            keep_in_keyring(account, login.secret(account))
            say("The password is in the system's keyring.")
            return login.given._replace(keyring=True)
        except Locked as fault:
            say(f"The password is not kept: {fault}. Later runs take it from $NBSPAM_PASSWORD, or ask for it.")
    return login.given


def _show_moves(mailbox: Mailbox, model: str, junk: str | None) -> None:
    outcomes: list[Outcome] = []
    try:
        Sorter(mailbox, model, Options(junk, dry_run=True)).sort(outcomes.append)
    except ModelError:
        say("\n`sort` will move nothing until more mail has been learnt.")
        return
    moves = sorted((each for each in outcomes if each.folder), key=lambda each: each.score)
    print(f"\n`sort` would now move {len(moves):,} of {plural(len(outcomes), 'new message')} in the inbox.")
    if moves:
        rows = [[each.folder, f"{each.score:z.1f}", *heading_cells(each.sender, each.subject)] for each in moves]
        print_table(["To", ">Score", "Sender", "Subject"], rows[:_MOVES_SHOWN])
    if len(moves) > _MOVES_SHOWN:
        print("Those are the least certain. `nbspam sort --dry-run` lists them all.")


def _offer_service(config: Config, yes: bool, options: str) -> None:
    if lacking := [each.address for each in config.stores if is_imap(each.address) and not each.sign_in.is_stored]:
        say(f"To run unattended, set up {lacking[0]} again with --password-command or --token-command.")
    elif not yes and confirm("Keep sorting in the background, now and after each login?", default=False):
        print(service.install(own_command(), config.model))
        return
    print(f"To keep your mail sorted, run: nbspam sort --watch{printable(options)}")


RECIPES = {
    "procmail": agents.procmail,
    "maildrop": agents.maildrop,
    "mutt": agents.mutt,
    "notmuch": agents.notmuch,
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
    socket: Annotated[str, Option("--socket", metavar="PATH", help="For a server: the daemon's.")] = SOCKET
    account: Annotated[str, Option("--account", metavar="NAME", help="For a server: the daemon's user and group.")] = (
        ACCOUNT
    )

    def plan(self, base: str | None) -> Daemon:
        return plan(agents.own_command(), model_path(base or BASE), self.users, self.socket, self.account)


@examples(
    "procmail >> ~/.procmailrc",
    "sieve --part commands | sh",
    "cron",
    "mutt >> ~/.muttrc",
    "systemd",
    "dovecot > set-up-dovecot.sh",
    "postfix > set-up-postfix.sh",
)
def recipe_command(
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
    ] = REJECT_POINTS,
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
            print_lines(agents.cron(agents.own_command(), store, path, sign_in))
        else:
            signs_in = bool(store) and config.chosen(store)[0].sign_in.is_stored
            print_lines(service.unit(agents.own_command(), store, path, {"--junk": junk} | sign_in, signs_in))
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
        recipe = Postfix(for_daemon.plan(model), reject, domain)
    print_lines(getattr(recipe, part or "whole")())


def _address(store: str) -> str:
    return parse_address(store).account.url() if is_imap(store) else os.path.abspath(os.path.expanduser(store))


def _usual_store(config: Config) -> str:
    usual = os.path.expanduser(agents.USUAL_MAILDIR)
    if store := usual if os.path.isdir(usual) else config.last_trained():
        return store
    raise NbspamError("no mail was given or set up; name a store, or run `nbspam setup STORE`")
