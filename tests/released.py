"""Write the small models of a new format, once, before it is released: python tests/released.py"""

import gzip
import json
import tempfile
from pathlib import Path

from helpers import KINDS, ROOT, SAMPLE, mail, run, trained
from owner import Home

from nbspam.model.dump import dump
from nbspam.model.file import FORMAT_VERSION, open_file
from nbspam.model.writing import write_model

WORDS = {"ham": "lunch at noon", "spam": "free cash prize"}


def with_every_part(home):
    for number in range(70):
        home.put(mail(f"lunch at noon {number}", X_Mailer="Mutt"), flags="S")
        home.put(mail(f"free cash prize {number}", X_Priority="1 (Highest)"), "Junk", "S")
    home.put(mail(From="reader@example.org", To="friend@example.net", Message_ID="<1@example.org>"), "Sent", "S")
    home.train()
    home.put(mail("free cash prize today", X_Priority="1 (Highest)"))
    model = home.train().model
    model.labelling.stores, model.statistics.base_path = ["/home/pat/Maildir"], "/var/lib/nbspam/base.joblib"
    model.labelling.add("role", "spam", "Quarantine")
    return model


def with_journal(name):
    """It has a change of each sort, and a cumulative one."""
    messages = [(mail(f"{words} {number}"), label) for number in range(50) for label, words in WORDS.items()]
    trained(messages).save(path := f"{name}.joblib")
    for number in range(22):
        run("learn", "--as", "spam", "--model", path, stdin=mail(f"cheap watches {number}"))
    run("learn", "--as", "spam", "--model", path, stdin=messages[0][0])
    run("forget", "--model", path, stdin=messages[1][0])
    Path(f"{name}.txt.gz").write_bytes(gzip.compress("\n".join(dump(open_file(path))).encode(), mtime=0))


def main():
    folder, expected = ROOT / "tests" / "models", {}
    learnt = [path for label in ("ham", "spam") for path in sorted((SAMPLE / label).iterdir())[::8]]
    for kind in KINDS:
        messages = [(path.read_bytes(), path.parent.name) for path in learnt]
        spam_filter = trained(messages, kind=kind, features="mail" if kind == "adaptive" else "text")
        spam_filter.save(folder / f"format-{FORMAT_VERSION}-{kind}.joblib")
        tried = sorted((SAMPLE / "try").iterdir())
        expected[kind] = {
            "learnt": [str(path.relative_to(ROOT)) for path in learnt],
            "scores": {str(path.relative_to(ROOT)): spam_filter.classify(path.read_bytes()).score for path in tried},
        }
    (folder / f"format-{FORMAT_VERSION}.json").write_text(json.dumps(expected, indent=1) + "\n")
    with tempfile.TemporaryDirectory() as home:
        model, name = with_every_part(Home(Path(home), [])), folder / f"format-{FORMAT_VERSION}-trained"
        write_model(model, f"{name}.joblib")
        Path(f"{name}.txt.gz").write_bytes(gzip.compress("\n".join(dump(model)).encode(), mtime=0))
    with_journal(folder / f"format-{FORMAT_VERSION}-journal")
    for spare in folder.glob("*.spare"):
        spare.unlink()


if __name__ == "__main__":
    main()
