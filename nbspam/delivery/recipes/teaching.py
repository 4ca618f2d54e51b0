"""Recipes that keep a model learning."""

from nbspam.delivery.recipes.agents import Setup
from nbspam.delivery.recipes.quoting import mutt_string, shell_word
from nbspam.settings import HAM, SPAM

_MUTT_KEYS = {SPAM: "S", HAM: "H"}
# Without pipe_split mutt joins tagged messages into one, and with pipe_decode it would pipe what it displays.
_MUTT_SETTINGS = {"auto_tag": "yes", "pipe_split": "yes", "pipe_decode": "no", "wait_key": "no"}


def cron(program: list[str], store: str | None, model: str, options: dict[str, str | None]) -> list[str]:
    """Without a store, for all that are set up. `options` are for `train`, by flag."""
    given = [word for flag, value in options.items() if value for word in (flag, value)]
    command = " ".join(map(shell_word, [*program, "train", *filter(None, [store]), "--model", model, *given]))
    # To cron a bare % ends the command.
    line = "17 * * * * " + command.replace("%", "\\%") + " > /dev/null"
    return ["# For `crontab -e`. Each hour it learns what is new; cron mails you only errors.", line]


def mutt(setup: Setup) -> list[str]:
    before = [f"my_{name}=${name}" for name in _MUTT_SETTINGS] + list(map("=".join, _MUTT_SETTINGS.items()))
    after = [f"{name}=$my_{name}" for name in _MUTT_SETTINGS]
    lines = ["# For ~/.muttrc. S learns the current message, or each tagged one, as spam, and H as ham."]
    for label, key in _MUTT_KEYS.items():
        command = " ".join(map(shell_word, [*setup.command, "learn", "--as", label, "--model", setup.model]))
        keys = (
            f"<enter-command>set {' '.join(before)}<enter>"
            f"<pipe-message>{command} > /dev/null<enter>"
            f"<enter-command>set {' '.join(after)}<enter>"
        )
        lines.append(f'macro index,pager {key} {mutt_string(keys)} "learn as {label}"')
    return lines


def notmuch(setup: Setup) -> list[str]:
    """A second tag remembers what nbspam takes for spam, so where the two differ, the owner has spoken."""
    program, model = " ".join(map(shell_word, setup.command)), shell_word(setup.model)
    return [
        "#!/bin/sh",
        "# notmuch's post-new hook. It tags new spam, and learns when you add or remove the tag spam.",
        f'filter() {{ {program} "$@" --model {model}; }}',
        "",
        "ids() {  # Each is quoted for use in a query. sort waits for them all, so that tagging can begin.",
        """    notmuch search --exclude=false --output=messages "$1" | sed 's/"/""/g; s/^id:/&"/; s/$/"/' | sort""",
        "}",
        "",
        "teach() {  # The class, the tag to change, and the query.",
        '    ids "$3" | while read -r id; do',
        '        notmuch show --format=raw "$id" | filter learn --as "$1" > /dev/null && notmuch tag "$2" -- "$id"',
        "    done",
        "}",
        "teach spam +nbspam-spam 'tag:spam and not tag:nbspam-spam'",
        "teach ham -nbspam-spam 'tag:nbspam-spam and not tag:spam'",
        "",
        "ids 'tag:inbox and tag:unread and not tag:nbspam-seen' | while read -r id; do",
        '    notmuch show --format=raw "$id" | filter classify --exit-status',
        "    case $? in",
        '        0) notmuch tag +nbspam-seen +nbspam-spam +spam -inbox -- "$id" ;;',
        '        1 | 2) notmuch tag +nbspam-seen -- "$id" ;;',
        "    esac",
        "done",
    ]
