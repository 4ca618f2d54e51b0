"""What `explain` prints: a few sentences, the score by group, the main reasons, and how to correct the verdict."""

from collections.abc import Iterator

from nbspam.cli.output import plural, print_table, say, shell_word, shortened
from nbspam.evaluation.message_history import NOT_SPAM, MessageHistory
from nbspam.kinds.statistics import ENVELOPE, EVERYDAY
from nbspam.model.log import IN_SPAM_FOLDER, MARKED_GOOD, WEAK
from nbspam.model.state import Model
from nbspam.scoring.explanation import Explanation, explain, profiles
from nbspam.scoring.verdict import Verdict, reason_word, sender_rule
from nbspam.settings import HAM, SPAM, UNSURE
from nbspam.stores.message_files import STANDARD_INPUT

_HEADING_WIDTH, _REASON_WIDTH, _MOST_CLASSES_SHOWN = 70, 36, 3
_LABELS = {SPAM: "spam", HAM: "good mail (ham)", UNSURE: "unsure", NOT_SPAM: NOT_SPAM}


def print_explanation(
    model: Model, raw: bytes, history: MessageHistory, count: int, location: str, options: list[str]
) -> None:
    """`options` are for the command that corrects it. The model loses the message."""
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
        say(f"\nWhy: {found.verdict.reason}.")
    if is_learnt and now.verdict.label != found.verdict.label:
        say(f"\nWith what was learnt from it, it is now {_named(now.verdict.label)}.")
    if found.evidence:
        _print_groups(model, found)
        for side, sign in zip(found.sides, (1, -1), strict=True):
            _print_reasons(model, found, side, sign, count)
    for advice, command in corrections:
        print()
        say(advice)
        print(" ", " ".join(["nbspam", *command, *map(shell_word, options)]))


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
    elif not record.label:
        why = "it may be spam and you have not said" if record.is_doubted() else "it is no sure example of spam"
        yield f"It has been set aside and not learnt, because {why}."
    else:
        if history.is_corrected:
            why = "you moved or corrected it"
        elif record.flags & WEAK:
            why = "it lay in Junk" if record.label == SPAM else "of the folder that it lay in"
        elif record.places & MARKED_GOOD and record.label != SPAM:
            why = "you answered or flagged it"
        else:
            why = "you had it in a folder of spam" if record.places & IN_SPAM_FOLDER else "you gave it that class"
        yield f"It has been learnt as {record.label}, because {why}."


def _verdict_in_words(model: Model, found: Explanation, is_learnt: bool) -> str:
    verdict = found.verdict
    opening = f"Had it not been learnt, it would be {_named(verdict.label)}" if is_learnt else ""
    opening = opening or f"Today it is {_named(verdict.label)}"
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
        say(
            "Its header, links and structure look more like spam than the whole message does, so they give the score.\n"
        )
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
    print_table(["Part", f">Adds for {found.sides[0]}"], [*rows, ["total", f"{so_far:+z.2f}"]])


def _print_reasons(model: Model, found: Explanation, side: str, sign: int, count: int) -> None:
    if not (reasons := found.reasons(sign)):
        return
    shown, known = reasons[:count], model.known_messages()
    classes = [name for name in known if name in found.sides or len(known) <= _MOST_CLASSES_SHOWN]
    has_values, are_shares = bool(model.kind.value_heading), model.kind.rates_are_shares
    has_weights = shown[0].strongest.weight is not None
    rows: list[list[object]] = []
    for reason, profile in zip(shown, profiles(model, [reason.strongest.key for reason in shown]), strict=True):
        cells = [f"{profile.messages[name]:,}" if are_shares else f"{profile.rates[name]:z.2f}" for name in classes]
        value = [f"{reason.strongest.value:.3g}"] if has_values else []
        value += [f"{reason.strongest.weight:+.2f}"] if has_weights else []
        rows.append([shortened(reason.description, _REASON_WIDTH), f"{reason.contribution:+.2f}", *value, *cells])
    if rest := reasons[count:]:
        rows.append([f"({len(rest):,} weaker)", f"{sum(reason.contribution for reason in rest):+.2f}"])
    headings = [f">In {known[name]:,} {name}" if are_shares else f">Mean in {name}" for name in classes]
    value_heading = [f">{model.kind.value_heading}"] if has_values else []
    value_heading += [">Weight"] if has_weights else []
    print()
    print_table([f"Signs of {side}", ">Adds", *value_heading, *headings], rows)


def _corrections(
    model: Model, history: MessageHistory, verdict: Verdict, location: str
) -> Iterator[tuple[str, list[str]]]:
    """Each is some advice, and the words of a command."""
    rule = sender_rule(model, history.sample.vector.origin)
    if rule and rule.source == "typed" and reason_word(verdict) in ("allowed", "blocked"):
        command = "block" if rule.label == SPAM else "allow"
        yield "To take the sender off that list, run:", [command, "--remove", shell_word(rule.sender)]
        return
    message = "< MESSAGE" if location == STANDARD_INPUT else shell_word(location)
    if verdict.label in (SPAM, UNSURE):
        move = "move it out of Junk" if verdict.label == SPAM else "answer, flag or file it"
        yield f"If it is good mail, {move}, or run:", ["learn", "--as", HAM, message]
    if verdict.label != SPAM:
        yield "If it is spam, move it to Junk, or run:", ["learn", "--as", SPAM, message]
