"""Two Sieve scripts: one files mail as it arrives, and the other learns from moves."""

from dataclasses import dataclass, field

from nbspam.delivery.recipes.doveconf import Namespace
from nbspam.delivery.recipes.folders import split_name
from nbspam.delivery.recipes.quoting import posix_pattern, sieve_list, sieve_string
from nbspam.settings import HAM, SPAM
from nbspam.stores import folder_names
from nbspam.stores.roles import SKIP

Names = tuple[str, ...]

# A server may give each user a namespace of their own, which its configuration does not show.
_USUAL_NAMESPACES = [Namespace("", "."), Namespace("", "/"), Namespace("INBOX.", "."), Namespace("INBOX/", "/")]
_USUAL_NAMES = {
    SPAM: [folder_names.SPAM_NAMES],
    HAM: [folder_names.HAM_NAMES],
    SKIP: [
        folder_names.TRASH_NAMES,
        folder_names.SENT_NAMES,
        folder_names.OTHER_SKIPPED_NAMES,
        folder_names.DOUBTFUL_NAMES,
    ],
}
_TO, _FROM = "imap.mailbox", "vnd.dovecot.mailbox-from"
_NAMES_A_LINE = 6


@dataclass
class Filing:
    program: str
    classify: list[str]  # The program's arguments.
    learn: dict[str, list[str]]  # Likewise, by class.
    folders: dict[str, list[Names]]  # By class. Mail goes to the first that exists, or else the first is made.
    namespace: Namespace
    roles: dict[str, str] = field(default_factory=dict)  # By folder. They come before the usual names.
    judge: str = ""  # The program for `classify`, if that is another.
    verdict_fields: tuple[str, ...] = ("X-Nbspam",)

    def mailboxes(self, label: str) -> list[str]:
        spaces = [self.namespace, *_USUAL_NAMESPACES]
        return list(dict.fromkeys(space.name(names) for names in self.folders[label] for space in spaces))

    def names_for(self, role: str) -> list[Names]:
        given = [*self.folders.get(role, []), *(split_name(name) for name in self.roles if self.roles[name] == role)]
        taken = {name.lower() for name in self.roles}
        usual = [name for text in _USUAL_NAMES[role] for name in map(str.strip, text.split(",")) if name not in taken]
        # Sieve ignores the case of ASCII letters only.
        spelt = [[name] if name.isascii() else [name, name.capitalize(), name.title()] for name in usual]
        return list(dict.fromkeys([*given, *((name,) for spellings in spelt for name in spellings)]))


def delivery(filing: Filing) -> list[str]:
    lines = ['require ["vnd.dovecot.filter", "fileinto", "mailbox", "ihave"];', ""]
    lines.append("# If the filter fails, any verdict in the message is the sender's, and no later rule must see it.")
    removal = _block(['ihave "editheader"'], [f'deleteheader "{name}";' for name in filing.verdict_fields])
    test = f"not filter {sieve_string(filing.judge or filing.program)} {sieve_list(filing.classify)}"
    lines += _block([test], [*removal, "stop;"])
    for label in filing.folders:
        mailboxes = list(map(sieve_string, filing.mailboxes(label)))
        lines.append(f'if header :matches "X-Nbspam" "{label};*" {{')
        lines += [f"    if mailboxexists {mailbox} {{ fileinto {mailbox}; stop; }}" for mailbox in mailboxes]
        lines += [f"    fileinto :create {mailboxes[0]};", "    stop;", "}"]
    return lines


def learner(filing: Filing) -> list[str]:
    """It runs for every message that a client copies, moves or uploads."""

    def teach(label: str) -> str:
        return f"pipe :copy {sieve_string(filing.program)} {sieve_list(filing.learn[label])};"

    def is_named(item: str, role: str) -> list[str]:
        return _name_test(item, filing.names_for(role), "$")

    def is_within(item: str, role: str) -> list[str]:
        return _name_test(item, filing.names_for(role), "($|[./])")

    lines = ['require ["vnd.dovecot.pipe", "vnd.dovecot.imapsieve", "copy", "environment", "regex"];', ""]
    for label in filing.folders:
        if label != SPAM:
            lines += _block([f'environment "{_TO}" {sieve_list(filing.mailboxes(label))}'], [teach(label), "stop;"])
    from_junk = [
        *_block(is_named(_TO, HAM), [teach(HAM), "stop;"]),
        "# Deleting spam, or keeping it in another junk folder, does not make it ham.",
        *_block([f'environment :contains "{_TO}" ["spam", "junk"]'], ["stop;"]),
        *_block(is_within(_TO, SPAM), ["stop;"]),
        *_block(is_within(_TO, SKIP), ["stop;"]),
        teach(HAM),
        "stop;",
    ]
    lines.append("# Out of a junk folder. For an upload, Dovecot gives the same folder as source and target.")
    lines += _block(['environment "imap.cause" "COPY"'], _block(is_within(_FROM, SPAM), from_junk))
    return [*lines, "# Into one.", *_block(is_named(_TO, SPAM), [teach(SPAM)])]


def _name_test(item: str, folders: list[Names], ending: str) -> list[str]:
    """Whole names, under any prefix and with either separator."""
    patterns = ["[./]".join(map(posix_pattern, names)) for names in folders]
    keys = [
        "    " + sieve_string(f"(^|[./])({'|'.join(patterns[start : start + _NAMES_A_LINE])}){ending}")
        for start in range(0, len(patterns), _NAMES_A_LINE)
    ]
    return [f'environment :regex "{item}" [', *(f"{key}," for key in keys[:-1]), *keys[-1:], "]"]


def _block(test: list[str], commands: list[str]) -> list[str]:
    opening = "if " + "\n".join(test) + " {"
    return [*opening.split("\n"), *(f"    {command}" for command in commands), "}"]
