"""`explain`, which says why a message got its verdict."""

import os
from collections.abc import Iterator

from nbspam.cli import options as shared
from nbspam.cli.options import argument, examples, option
from nbspam.cli.output import plural, print_json, print_table, say, shell_word, shortened, verdict_fields
from nbspam.delivery.lookup import NOT_SPAM, Found, MessageHistory, find, is_short_id, moved_from
from nbspam.errors import NbspamError, StoreError
from nbspam.kinds.statistics import ENVELOPE, EVERYDAY
from nbspam.model.file import open_model
from nbspam.model.log import IN_SPAM_FOLDER, MARKED_GOOD, Flag
from nbspam.model.state import Model
from nbspam.scoring.explanation import Explanation, explain, profiles
from nbspam.scoring.verdict import Verdict, reason_word, sender_rule
from nbspam.settings import HAM, SPAM, UNSURE
from nbspam.setup.config import Config
from nbspam.stores.files import STANDARD_INPUT
from nbspam.stores.login import is_imap, parse_address
from nbspam.stores.maildir import maildir_root, renamed_to
from nbspam.stores.sources import message_at
from nbspam.training.moves import sort_log_of


@examples("message.eml", "--find 'your booking'", "--find hotel.example ~/Maildir", "3fa29c01")
def explain_command(
    *,
    file: str | None = argument(
        "[FILE|ID|STORE]",
        "One message, or the ID that sort or review printed. Default: standard input."
        " With --find, the store to search. Default: all that are set up or learnt.",
    ),
    text: str | None = option("--find TEXT", "Take the newest message with this in its sender, subject or Message-ID."),
    count: int = option("-n --count N", "Reasons to show each way.", default=6, min=1),
    server: shared.Server,
    model: str | None = shared.MODEL,
    base: str | None = shared.BASE,
    user: shared.User,
    as_json: bool = shared.JSON,
) -> None:
    """A message that has been learnt is explained as if it had not been, since the model is sure of what it knows."""
    given = shared.given(**{"--model": model, "--users": user.users, "--user": user.user})
    options = [shell_word(str(word)) for pair in given.items() for word in pair]
    model, base = user.model_and_base(model, base)
    config = server.login(model)
    stored = open_model(config.model, base=base)
    location, raw = _message(file, text, stored, config)
    history = MessageHistory(stored, raw, sort_log_of(config.model))
    if as_json:
        print_json(_fields(stored, raw, history) | {"path": location})
    else:
        _print_explanation(stored, raw, history, count, location, options)


def _message(file: str | None, text: str | None, model: Model, config: Config) -> Found:
    if text is not None:
        if not text.strip():
            raise NbspamError("--find needs some text of the message's sender, subject or Message-ID")
        return find(text, [file] if file else _stores(model, config), model, config)
    try:
        data = message_at(file or STANDARD_INPUT, config)
    except StoreError:
        if not file or os.path.exists(file):
            raise
        if not (known_as := file if is_short_id(file) else moved_from(file, sort_log_of(config.model))):
            raise
        stores = [parse_address(file).account.url()] if is_imap(file) else _stores(model, config)
        return find(known_as, stores, model, config)
    return Found((file and renamed_to(file)) or file or STANDARD_INPUT, data)


def _stores(model: Model, config: Config) -> list[str]:
    known = [store.address for store in config.stores] or [*model.labelling.stores, *model.labelling.paths]
    # `sort` may have been run on a maildir that was never learnt.
    sorted_inboxes = {move.inbox for moves in sort_log_of(config.model).moves().values() for move in moves}
    known += [maildir_root(inbox) for inbox in sorted(sorted_inboxes) if os.path.isdir(inbox)]
    if stores := [address for address in dict.fromkeys(known) if is_imap(address) or os.path.exists(address)]:
        return stores
    raise StoreError("no store is set up or learnt, so say where to look: nbspam explain --find TEXT STORE")


def _fields(model: Model, raw: bytes, history: MessageHistory) -> dict[str, object]:
    """The fields for --json. They come from the model as it is, and only `score_unlearnt` leaves the message out."""
    found, (sender, subject) = explain(model, raw), history.sample.heading()
    features = [
        {"feature": item.name, "contribution": item.contribution, "value": item.value, "weight": item.weight}
        | profile._asdict()
        for item, profile in zip(found.evidence, profiles(model, [item.key for item in found.evidence]), strict=True)
    ]
    fields = verdict_fields(found.verdict) | {
        "sides": found.sides,
        "total": found.score,
        "baseline": found.baseline,
        "groups": found.by_group(),
        "features": features,
        "opinion": found.opinion,
        "base": model.statistics.base_path or None,
        "sender": sender,
        "subject": subject,
    }
    if history.record and history.record.label:
        history.unlearn()
        fields["score_unlearnt"] = explain(model, raw).verdict.score
    return fields


# What `explain` prints: a few sentences, the score by group, the main reasons, and how to correct the verdict.

_HEADING_WIDTH, _REASON_WIDTH, _MOST_CLASSES_SHOWN = 70, 36, 3
_LABELS = {SPAM: "spam", HAM: "good mail (ham)", UNSURE: "unsure", NOT_SPAM: NOT_SPAM}


def _print_explanation(
    model: Model, raw: bytes, history: MessageHistory, count: int, location: str, options: list[str]
) -> None:
    """Explain one message in words. This takes the message out of `model`, in memory.

    `options` are added to the command that corrects the verdict.
    """
    for name, value in zip(("From:   ", "Subject:"), history.sample.heading(), strict=True):
        if value:
            print(name, shortened(value, _HEADING_WIDTH))
    now = found = explain(model, raw)
    corrections = list(_corrections(model, history, now.verdict, location))
    if is_learnt := bool(history.record and history.record.label):
        history.unlearn()
        found = explain(model, raw)
    print()
    say(" ".join([*_past(history), _verdict_in_words(model, found, is_learnt)]))
    if found.verdict.reason:
        say(f"\nWhy: {found.verdict.reason}. That outweighs the score.")
    if is_learnt and now.verdict.label != found.verdict.label:
        say(f"\nWith what was learnt from it, it is now {_named(now.verdict.label)}.")
    if found.evidence:
        _print_groups(model, found)
        for side, sign in zip(found.sides, (1, -1), strict=True):
            _print_reasons(model, found, side, sign, count)
    for advice, command in corrections:
        print()
        say(advice)
        print("  nbspam", command, *options)


def _named(label: str) -> str:
    return _LABELS.get(label, f"good mail of the class {label}")


def _past(history: MessageHistory) -> Iterator[str]:
    if earlier := history.earlier_verdict():
        score = "" if earlier.score is None else f", with a score of {earlier.score:z.1f}"
        reason = f" (reason: {earlier.reason})" if earlier.reason else ""
        when = "When `sort` judged it" if earlier.is_by_sort else "When it arrived"
        yield f"{when}, its verdict was {_named(earlier.label)}{score}{reason}."
    if not (record := history.record):
        yield "It has not been learnt."
    elif not record.label and record.is_doubted():
        yield "It has been set aside and not learnt, because it may be spam and you have not yet said what it is."
    elif not record.label:
        yield "It has been set aside and not learnt, because it is no sure example of spam."
    else:
        if history.is_corrected:
            why = "you moved or corrected it"
        elif Flag.WEAK in record.flags:
            why = "it lay in Junk" if record.label == SPAM else "of the folder that it lay in"
        elif record.places & MARKED_GOOD and record.label != SPAM:
            why = "you answered or flagged it"
        else:
            why = "you had it in a folder of spam" if record.places & IN_SPAM_FOLDER else "you gave it that class"
        yield f"It has been learnt as {record.label}, because {why}."


def _verdict_in_words(model: Model, found: Explanation, is_learnt: bool) -> str:
    verdict = found.verdict
    when = "Judged as if it had not been learnt," if is_learnt else "Today"
    opening = f"{when} it is {_named(verdict.label)}"
    if SPAM not in found.sides or not found.evidence:
        return f"{opening}."
    ham_threshold, spam_threshold = model.thresholds()
    scale = f"Its score is {verdict.score:z.2f}: spam starts at {spam_threshold:z.2f}"
    if ham_threshold < spam_threshold:
        scale += f", and good mail is below {ham_threshold:z.2f}"
    stays = " Such mail stays in the inbox." if verdict.label == UNSURE else ""
    return f"{opening}. {scale}.{stays}"


def _print_groups(model: Model, found: Explanation) -> None:
    print()
    if found.opinion == ENVELOPE:
        say("It is scored with its body and without, and the higher score counts. Here that is the one without.\n")
    elif found.opinion == EVERYDAY:
        say("You have too little spam yet, so nbspam's built-in counts help to give the score.\n")
    if model.base:
        say(f"The counts are those of the shared base and of your own {plural(sum(model.messages))}.\n")
    totals = found.by_group()
    if round(found.baseline, 2):
        totals["adjustment" if found.opinion == ENVELOPE else "baseline"] = found.baseline
    # Rounding the running total makes the printed parts add up.
    rows, so_far = [], 0.0
    for name, value in totals.items():
        rows.append([name, f"{round(so_far + value, 2) - round(so_far, 2):+z.2f}"])
        so_far += value
    print_table(["Group", f">Adds for {found.sides[0]}"], [*rows, ["total", f"{so_far:+z.2f}"]])


def _print_reasons(model: Model, found: Explanation, side: str, sign: int, count: int) -> None:
    if not (reasons := found.reasons(sign)):
        return
    shown = [reason for reason in reasons[:count] if round(reason.contribution, 2)] or reasons[:1]
    known = model.known_messages()
    classes = [name for name in known if name in found.sides or len(known) <= _MOST_CLASSES_SHOWN]
    has_values, are_shares = bool(model.kind.value_heading), not model.kind.measures
    has_weights = shown[0].strongest.weight is not None
    rows: list[list[object]] = []
    for reason, profile in zip(shown, profiles(model, [reason.strongest.key for reason in shown]), strict=True):
        cells = [f"{profile.messages[name]:,}" if are_shares else f"{profile.rates[name]:z.2f}" for name in classes]
        value = [f"{reason.strongest.value:.3g}"] if has_values else []
        value += [f"{reason.strongest.weight:+.2f}"] if has_weights else []
        rows.append([shortened(reason.description, _REASON_WIDTH), f"{reason.contribution:+.2f}", *value, *cells])
    if rest := reasons[len(shown) :]:
        rows.append([f"({len(rest):,} weaker)", f"{sum(reason.contribution for reason in rest):+.2f}"])
    headings = [f">In {known[name]:,} {name}" if are_shares else f">Mean in {name}" for name in classes]
    value_heading = [f">{model.kind.value_heading}"] if has_values else []
    value_heading += [">Weight"] if has_weights else []
    print()
    print_table([f"Signs of {side}", ">Adds", *value_heading, *headings], rows)


def _corrections(model: Model, history: MessageHistory, verdict: Verdict, location: str) -> Iterator[tuple[str, str]]:
    """Each way to correct the verdict, as some advice and a command."""
    rule = sender_rule(model, history.sample.vector.origin)
    if rule and rule.source == "typed" and reason_word(verdict) in ("allowed", "blocked"):
        command = "block" if rule.label == SPAM else "allow"
        yield f"To take {rule.sender} off that list, run:", f"{command} --remove {shell_word(rule.sender)}"
        return
    message = "< MESSAGE" if location == STANDARD_INPUT else shell_word(location)
    if verdict.label in (SPAM, UNSURE):
        move = "move it out of Junk" if verdict.label == SPAM else "answer, flag or file it"
        yield f"If it is good mail, {move}, or run:", f"learn --as ham {message}"
    if verdict.label != SPAM:
        yield "If it is spam, move it to Junk, or run:", f"learn --as spam {message}"
