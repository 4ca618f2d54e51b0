"""The commands that set it up."""

import os
from functools import partial

from typer import confirm

from nbspam.bulk import Workers, read_samples
from nbspam.cli import options as shared
from nbspam.cli.options import REQUIRED, argument, examples, flag, option
from nbspam.cli.output import heading_cells, plural, print_lines, print_table, say, shortened
from nbspam.cli.training import preview_and_report, train_and_report
from nbspam.delivery.folders import open_mailbox
from nbspam.delivery.sort import Options, Outcome, Sorter
from nbspam.errors import ModelError, NbspamError, TooFewMessages, printable
from nbspam.kinds.everyday import bundled
from nbspam.model.file import model_path
from nbspam.model.state import Model
from nbspam.model.writing import check_writable
from nbspam.scoring.explanation import explain, profiles
from nbspam.scoring.verdict import Verdict
from nbspam.scoring.wording import is_plain
from nbspam.settings import HAM, SPAM, Settings
from nbspam.setup import agents, doveconf, dovecot, service
from nbspam.setup.config import Config, Configured, Provider, resolved
from nbspam.setup.server import ACCOUNT, BASE, REJECT_POINTS, SOCKET, Postfix, plan_daemon
from nbspam.stores.login import Locked, Login, SignIn, is_imap, keep_in_keyring, parse_address
from nbspam.stores.sources import Source, Sources, all_mail
from nbspam.stores.store import Cache, Mailbox
from nbspam.training.learner import Learner
from nbspam.training.train import TrainingOptions

_REASONS = 3


@examples("")
def demo_command(model: str | None = shared.UNUSED_MODEL) -> None:
    """It reads none of your mail, and writes nothing."""
    folder, trained = bundled("corpora", "sample"), Model(Settings())
    sources = Sources([Source(f"{folder}/{label}", label) for label in (HAM, SPAM)])
    learner = Learner(trained)
    learner.learn_all(sample for sample, _, _ in read_samples(sources, trained.kind.feature_spec, Workers()))
    learner.consolidate()
    counts = trained.message_counts()
    print(f"Learnt {counts[HAM]} good messages (ham) and {counts[SPAM]} spam from a made-up sample.")
    for message, entry, _ in all_mail([f"{folder}/try"]).read():
        found = explain(trained, entry.loaded().data)
        say(f'\n"{message.subject}" {_in_words(found.verdict)}')
        reasons = [each for each in found.reasons(found.verdict.score) if is_plain(each.strongest.name)][:_REASONS]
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


# How long `setup` may spend on downloading. Later runs go on with the older mail.
_TRAINING_SECONDS, _PREVIEW_SECONDS = 60, 10
_MOVES_SHOWN = 20


@examples("pat@gmail.com", "imaps://pat@mail.example.org --password-command 'pass mail'", "~/Mail --yes")
def setup_command(
    *,
    store: str = argument("STORE", "An e-mail address, imaps://USER@HOST, or a maildir.", REQUIRED),
    server: shared.Server,
    roles: list[str] | None = shared.ROLES,
    yes: bool = flag("--yes", "Ask nothing, and install no service."),
    model: str | None = shared.MODEL,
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
        preview_and_report(sources, TrainingOptions(), model)
        if not (yes or confirm("\nLearn from these folders?", default=True)):
            say("Nothing was learnt or set up. To change a folder's class, add --role FOLDER=spam, ham or skip.")
            return
        print()
        sources = Sources([Source(address)], shared.roles_of(roles), login=login)
        train_and_report(sources, TrainingOptions(), Workers(), model, seconds=_TRAINING_SECONDS, is_brief=True)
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
        print(service.install(agents.own_command(), config.model))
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
    agent: str = argument("PROGRAM", f"The program to set up: {', '.join(_PROGRAMS)}.", REQUIRED),
    store: str | None = argument("[STORE]", "As --maildir. For systemd and cron, it may be imaps://USER@HOST."),
    maildir: str | None = option("--maildir PATH", "Where your mail is. Default: ~/Maildir, else where you trained."),
    junk: str | None = shared.JUNK,
    part: str | None = option("--part NAME", "For sieve, dovecot or postfix: print only this part."),
    version: str | None = option("--dovecot-version 2.3|2.4", "Default: the one installed."),
    main_file: str | None = option("--dovecot-config FILE", "Dovecot's main file, if it is not the usual one."),
    prefix: str | None = option("--prefix TEXT", "Before mailboxes' names, as INBOX. is. Default: Dovecot's."),
    separator: str | None = option("--separator CHARACTER", "Within mailboxes' names. Default: Dovecot's."),
    users: str | None = option("--users DIR", "For a server: the users' models. Default: beside the base."),
    socket: str = option("--socket PATH", "For a server: the daemon's.", default=SOCKET),
    account: str = option("--account NAME", "For a server: the daemon's user and group.", default=ACCOUNT),
    reject: int = option("--reject POINTS", "For postfix: refuse mail with this many.", default=REJECT_POINTS, min=5),
    domain: str | None = option("--domain NAME", "For postfix: yours, if users log in by their address."),
    server: shared.Server,
    model: str | None = shared.MODEL,
) -> None:
    """sieve is for one person's mail. dovecot and postfix are for a server with many users, and print a script for
    root; their --model is the shared base, by default /var/lib/nbspam/base.joblib."""
    if (name := agent.lower()) not in _PROGRAMS:
        raise NbspamError(f"there are recipes for {', '.join(_PROGRAMS)}, and none for {agent!r}")
    if part and part not in PARTS.get(name, ()):
        choices = "; ".join(f"{each} has {', '.join(parts)}" for each, parts in PARTS.items())
        raise NbspamError(f"{name} has no --part {part!r}: {choices}")
    store, config = store or maildir, server.login(model)
    if name in ("systemd", "cron"):
        _print_job(name, store, junk, config)
        return
    if name in ("procmail", "maildrop") and not store:
        store = _only_account(config)
    if store and is_imap(store):
        raise NbspamError(f"the recipe for {agent} needs a maildir; for {_address(store)}, use `nbspam recipe systemd`")
    if name in RECIPES:
        print_lines(RECIPES[name](agents.plan(config.model, store, junk)))
        return
    installed = partial(doveconf.installed, version, main_file, prefix, separator)
    recipe: object
    if name == "sieve":
        recipe = dovecot.ForOne(agents.plan(config.model, store, junk), installed())
    else:
        daemon = plan_daemon(agents.own_command(), model_path(model or BASE), users, socket, account)
        recipe = dovecot.ForAll(daemon, installed(), junk) if name == "dovecot" else Postfix(daemon, reject, domain)
    print_lines(getattr(recipe, part or "whole")())


def _print_job(name: str, store: str | None, junk: str | None, config: Config) -> None:
    """With no store, the job covers all that are set up, or else the usual one."""
    if store:
        store = _address(store)
    elif not config.stores:
        usual = os.path.expanduser(agents.USUAL_MAILDIR)
        store = usual if os.path.isdir(usual) else config.last_trained()
        if not store:
            raise NbspamError("no mail was given or set up; name a store, or run `nbspam setup STORE`")
    if name == "cron":
        print_lines(service.cron(agents.own_command(), config.model, store, config.given))
    else:
        signs_in = bool(store) and config.chosen(store)[0].sign_in.is_stored
        address = _address(store) if store else None  # What was last trained may be one folder of an account.
        print_lines(service.unit(agents.own_command(), config.model, address, junk, config.given, signs_in))


def _only_account(config: Config) -> str | None:
    """The IMAP account that was last learnt, if there is no maildir to deliver to."""
    trained = config.last_trained()
    if trained and is_imap(trained) and not os.path.isdir(agents.plan(config.model, None, None).maildir):
        return trained
    return None


def _address(store: str) -> str:
    return parse_address(store).account.url() if is_imap(store) else os.path.abspath(os.path.expanduser(store))
