"""How many of the daemon's points mail gets: python tests/benchmarks/points.py INDEX...

A model learns the first half of each INDEX and judges the second.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from helpers import indexed, trained

from nbspam.delivery.answers import points
from nbspam.delivery.judge import Judge


def main(indexes):
    found = {"spam": [], "ham": []}
    for mail in map(indexed, map(Path, indexes)):
        with tempfile.TemporaryDirectory() as folder:
            trained(mail[: len(mail) // 2]).save(model := f"{folder}/model")
            judge = Judge(model, for_many=True)
            for raw, label in mail[len(mail) // 2 :]:
                found[label].append(points(judge(raw)))
    for least in (5, 6, 7, 8, 9, 10, 12, 15):
        print(least, *(f"{sum(each >= least for each in got)} of {len(got)} {label}" for label, got in found.items()))


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
