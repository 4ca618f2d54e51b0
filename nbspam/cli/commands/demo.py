"""nbspam demo"""

from nbspam.cli import options as shared
from nbspam.cli.output import print_table, say, shortened
from nbspam.evaluation.demo import demonstrate
from nbspam.features.descriptions import is_plain
from nbspam.scoring.explanation import profiles
from nbspam.scoring.verdict import Verdict
from nbspam.settings import HAM, SPAM

EXAMPLES = [""]
_REASONS = 3


def command(model: shared.UnusedModel = None) -> None:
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
