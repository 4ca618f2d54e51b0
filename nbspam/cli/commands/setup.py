"""nbspam setup"""

import os
from typing import Annotated

from typer import Argument, Option, confirm

from nbspam.cli import options as shared
from nbspam.cli.output import heading_cells, plural, print_table, say
from nbspam.cli.training import preview_and_report, train_and_report
from nbspam.delivery.recipes.agents import own_command
from nbspam.delivery.sorting.destinations import open_mailbox
from nbspam.delivery.sorting.sorter import Options, Outcome, Sorter
from nbspam.errors import ModelError, NbspamError, TooFewMessages, printable
from nbspam.features.workers import Workers
from nbspam.model.writing import check_writable
from nbspam.setup import service
from nbspam.setup.config import Config, Configured
from nbspam.setup.providers import Provider, resolved
from nbspam.stores.cache import Cache
from nbspam.stores.imap.address import is_imap, parse_address
from nbspam.stores.login import Locked, Login, SignIn, keep_in_keyring
from nbspam.stores.mailbox import Mailbox
from nbspam.stores.sources import Source, Sources
from nbspam.training.folders import Request

EXAMPLES = ["pat@gmail.com", "imaps://pat@mail.example.org --password-command 'pass mail'", "~/Mail --yes"]

# Of downloading. Later runs go on with the older mail.
_TRAINING_SECONDS, _PREVIEW_SECONDS = 60, 10
_MOVES_SHOWN = 20


def command(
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
        preview_and_report(sources, Request(), model, as_json=False)
        if not (yes or confirm("\nLearn from these folders?", default=True)):
            say("Nothing was learnt or set up. To change a folder's class, add --role FOLDER=spam, ham or skip.")
            return
        print()
        sources = Sources([Source(address)], shared.roles_of(roles), login=login)
        train_and_report(sources, Request(), Workers(), model, as_json=False, seconds=_TRAINING_SECONDS, is_brief=True)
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
