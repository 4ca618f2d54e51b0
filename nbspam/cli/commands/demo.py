"""nbspam demo"""

from nbspam.cli import options as shared
from nbspam.cli.output import print_table
from nbspam.errors import printable
from nbspam.evaluation.demo import demonstrate
from nbspam.settings import SPAM

EXAMPLES = [""]
_REASONS = 3


def command(model: shared.UnusedModel = None) -> None:
    """It reads none of your mail, and writes nothing."""
    counts, judged = demonstrate()
    print(f"Learnt {' and '.join(f'{count} {name}' for name, count in counts.items())} from a made-up sample.")
    for subject, found in judged:
        verdict = found.verdict
        print(f'\n"{printable(subject)}" is {verdict.label} ({verdict.probabilities[SPAM]:.1%} likely to be spam).')
        reasons = [item for item in found.evidence if item.contribution * verdict.score > 0][:_REASONS]
        rows = [[f"  {item.name}", *item.profile.messages.values()] for item in reasons]
        print_table(["  Because of", *(f">Seen in {name}" for name in counts)], rows)
    print("\nNext, on your own mail: nbspam setup YOUR-ADDRESS-OR-MAILDIR")
