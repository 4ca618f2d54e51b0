"""`train` and `sort` over IMAP beside a maildir of the same mail: python tests/benchmarks/imap.py INDEX

INDEX is the TREC index of the SpamAssassin corpus. Dovecot runs on loopback, with TLS. The two stores take turns, and
each figure is the median of the runs. CPU time and memory are nbspam's own, without the server's.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from helpers import NBSPAM, indexed, make_maildir
from imap_server import PASSWORD, Proxy, dovecot

LONG_AGO = 1_000_000_000


def measured(*arguments):
    """Seconds, CPU seconds, and the megabytes of the largest process."""
    with tempfile.NamedTemporaryFile("r") as report:
        started = time.perf_counter()
        command = ["time", "-o", report.name, "-f", "%U %S %M", NBSPAM, *map(str, arguments)]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        user, system, kilobytes = map(float, report.read().split())
        return time.perf_counter() - started, user + system, kilobytes / 1024


def fill(maildir, messages, copies):
    """As Dovecot would have delivered them. Each copy has a last line of its own, and so is another message."""
    folders = {"ham": make_maildir(maildir), "spam": make_maildir(maildir / ".Junk")}
    for copy in range(copies):
        for number, (raw, label) in enumerate(messages):
            raw = (raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw) + b"copy%d\n" % copy * bool(copy)
            path = folders[label] / "cur" / f"{LONG_AGO}.M{copy}P{number:05}.host:2,S"
            path.write_bytes(raw)
            os.utime(path, (LONG_AGO, LONG_AGO))
    owner = maildir.parent.stat()
    for path in [maildir, *maildir.rglob("*")]:
        os.chown(path, owner.st_uid, owner.st_gid)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--copies", type=int, default=1, help="how many times to repeat the mail")
    parser.add_argument("--jobs", default="-1")
    arguments = parser.parse_args()
    with dovecot() as server, tempfile.TemporaryDirectory() as work:
        os.environ.update(NBSPAM_PASSWORD=PASSWORD, SSL_CERT_FILE=str(server.certificate))
        account, figures = server.account(folders=()), defaultdict(list)
        fill(account.maildir, indexed(arguments.index), arguments.copies)
        for run in range(arguments.runs):
            for name, store in (("IMAP", account.url), ("maildir", account.maildir)):
                model = ["--model", Path(work, f"{name}{run}")]
                figures["first train", name].append(measured("train", store, *model, "--jobs", arguments.jobs))
                figures["train, nothing new", name].append(measured("train", store, *model))
                measured("sort", store, *model)
                figures["sort, nothing new", name].append(measured("sort", store, *model))
        for (job, name), runs in sorted(figures.items()):
            seconds, cpu, megabytes = map(statistics.median, zip(*runs, strict=True))
            print(f"{job:20} {name:8} {seconds:7.2f} s {cpu:7.2f} CPU s {megabytes:6.0f} MB")
        for name, hide in (("with CONDSTORE", []), ("without", ["CONDSTORE"])):
            for command in ("train", "sort"):
                with Proxy(account, hide) as proxy:
                    measured(command, proxy.url, "--model", Path(work, "IMAP0"))
                print(
                    f"{command:5} with nothing new, {name:14} {len(proxy.commands):4} commands {proxy.bytes:10,} bytes"
                )


if __name__ == "__main__":
    main()
