"""What a folder's name says: which class its mail has, whether it is the owner's, and whether it is for junk."""

import base64
import re
import unicodedata
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from functools import cache, lru_cache

from xxhash import xxh32_hexdigest

from nbspam.errors import SettingsError
from nbspam.settings import HAM, SPAM, UNSURE, class_name

Names = tuple[str, ...]  # Those of a folder and of the folders around it, outermost first.

# The names that mail clients and providers give to their folders, between commas.

SPAM_NAMES = """
    junk, junk e-mail, junk mail, spam, bulk, bulk mail, spamverdacht, unerwünscht, unerwünschte e-mails,
    courrier indésirable, indésirables, éléments indésirables, pourriel, polluriel, correo no deseado, no deseado,
    correo basura, correu brossa, brossa, correo lixo, zabor-posta, posta indesiderata, indesiderata, lixo eletrônico,
    lixo eletrónico, lixo electrónico, e-mail de lixo, correio não solicitado, ongewenste e-mail, ongewenst,
    ongewenste berichten, ongewenste post, skräppost, skräp, uønsket, uønsket e-post, uønsket e-mail, uønsket mail,
    uønsket post, søppelpost, søppel, ruslpóstur, roskaposti, rämpspost, rämps, nevēlamais e-pasts, mēstules,
    nepageidaujamas el paštas, šlamštas, brukalas, wiadomości-śmieci, niechciane, nevyžádaná pošta, nevyžádaná,
    nevyžiadaná pošta, nevyžiadaná, levélszemét, kéretlen, e-mail nedorit, mesaje nedorite, nesolicitate,
    neželena e-pošta, neželena pošta, neželjena pošta, neželjena e-pošta, bezvrijedna e-pošta, gereksiz e-posta,
    gereksiz, istenmeyen, istenmeyen e-posta, istenmeyen posta, önemsiz e-posta, önemsiz, ανεπιθύμητα,
    ανεπιθύμητη αλληλογραφία, спам, нежелательная почта, нежелательные, небажана пошта, небажане, нежелана поща,
    нежељена пошта, непожељно, דואר זבל, זבל, ספאם, البريد العشوائي, بريد عشوائي, البريد غير الهام,
    الرسائل غير المرغوب فيها, غير هام, هرزنامه, स्पैम, जंक, जंक ईमेल, จดหมายขยะ, อีเมลขยะ, เมลขยะ, สแปม, thư rác,
    email rác, e-mel remeh, mel remeh, email sampah, 垃圾邮件, 垃圾电子邮件, 垃圾郵件, 垃圾信件, 垃圾信件匣, 垃圾箱,
    迷惑メール, 迷惑メールフォルダ, スパム, 스팸, 스팸함, 스팸메일함, 스팸편지함, 정크, 정크 메일
"""
HAM_NAMES = "ham, not spam, non-spam, no spam, not junk, kein spam, не спам"
SENT_NAMES = """
    sent, sent items, sent mail, sent messages, gesendet, gesendete elemente, gesendete objekte,
    gesendete nachrichten, envoyés, éléments envoyés, messages envoyés, enviados, enviadas, elementos enviados,
    mensajes enviados, enviats, elements enviats, bidalita, posta inviata, inviata, inviati, elementi inviati,
    messaggi inviati, itens enviados, e-mails enviados, correio enviado, mensagens enviadas, verzonden,
    verzonden items, verzonden berichten, skickat, skickade, skickade objekt, sendt, sendte, sendte elementer,
    sendt post, sendt e-post, sendte mails, lähetetyt, lähetetyt viestit, saadetud, saadetud üksused, saadetud kirjad,
    nosūtītie, nosūtītās, nosūtītie vienumi, išsiųsta, išsiųsti, išsiųsti laiškai, wysłane, elementy wysłane,
    odeslané, odeslaná pošta, odeslané položky, odoslané, odoslaná pošta, elküldött, elküldött elemek,
    elküldött üzenetek, elküldött levelek, trimise, elemente trimise, mesaje trimise, poslano, poslato,
    poslane stavke, poslate stavke, poslana pošta, gönderilmiş öğeler, gönderilenler, gönderilen, gönderilmiş,
    gönderilmiş postalar, απεσταλμένα, отправленные, надіслані, відправлені, изпратени, изпратени елементи, послато,
    послате ставке, נשלח, דואר יוצא, פריטים שנשלחו, المرسلة, العناصر المرسلة, البريد المرسل, ارسال شده, भेजे गए,
    भेजे गए आइटम, ส่งแล้ว, รายการที่ถูกส่ง, đã gửi, thư đã gửi, mục đã gửi, terkirim, item terkirim, email terkirim,
    dihantar, item dihantar, 已发送, 已发送邮件, 已发邮件, 寄件備份, 已傳送, 送信済み, 送信済みメール,
    送信済みアイテム, 送信済みトレイ, 보낸편지함, 보낸메일함
"""
TRASH_NAMES = """
    trash, bin, deleted, deleted items, deleted messages, deleted mail, recycle bin, recoverable items, wastebasket,
    rubbish, expunged, papierkorb, gelöscht, gelöschte elemente, gelöschte objekte, gelöschte nachrichten, mülleimer,
    corbeille, éléments supprimés, messages supprimés, papelera, eliminados, elementos eliminados,
    mensajes eliminados, paperera, elements suprimits, zakarrontzia, cestino, posta eliminata, elementi eliminati,
    messaggi eliminati, lixeira, lixo, caixote do lixo, reciclagem, excluídos, itens excluídos, itens eliminados,
    itens apagados, prullenbak, prullenmand, verwijderd, verwijderde items, verwijderde berichten, papperskorg,
    papperskorgen, borttaget, borttagna objekt, papirkurv, slettet, slettet post, slettede elementer, rusl, roskakori,
    poistetut, prügikast, prügi, kustutatud, kustutatud üksused, miskaste, atkritne, izdzēstie vienumi, šiukšlinė,
    šiukšliadėžė, pašalinti elementai, kosz, usunięte, elementy usunięte, koš, odstraněné položky, odstraněná pošta,
    odstránené položky, odstránená pošta, kuka, törölt elemek, törölt üzenetek, coș de gunoi, gunoi, elemente șterse,
    smeti, smeće, otpad, izbrisano, izbrisane stavke, izbrisani predmeti, çöp, çöp kutusu, silinmiş öğeler,
    silinenler, κάδος απορριμμάτων, απορρίμματα, διαγραμμένα, корзина, удалённые, кошик, видалені, кошче, изтрити,
    изтрити елементи, смеће, отпад, избрисане ставке, אשפה, פריטים שנמחקו, المهملات, سلة المهملات, المحذوفات,
    العناصر المحذوفة, سطل زباله, حذف شده, ट्रैश, हटाए गए आइटम, ถังขยะ, รายการที่ถูกลบ, thùng rác, đã xóa,
    các mục đã xóa, sampah, tong sampah, item terhapus, item dihapus, item dipadam, 已删除, 已删除邮件, 废纸篓,
    废件箱, 回收站, 垃圾桶, 刪除的郵件, 已刪除, ゴミ箱, ごみ箱, 削除済み, 削除済みアイテム, 휴지통, 지운편지함
"""
ARCHIVE_NAMES = """
    archive, archived, archiv, archivo, archivados, archivio, arquivo, arquivo morto, archief, arkiv, arkisto, archiwum,
    archívum, arhivă, arhiva, arşiv, αρχειοθέτηση, архив, архів, ארכיון, الأرشيف, 存档, 归档, 封存, アーカイブ,
    보관, 보관함
"""
# Mail that is not yet sent, that is not mail or not the owner's, or that also lies in another folder.
OTHER_SKIPPED_NAMES = """
    outbox, unsent messages, drafts, templates, postponed, postponed-msgs, scheduled, all mail, unsure, chats,
    conversation history, sync issues, postausgang, entwürfe, entwurf, vorlagen, alle nachrichten, boîte d'envoi,
    brouillons, modèles, tous les messages, bandeja de salida, borradores, borrador, plantillas, esborranys, bozze,
    posta in uscita, tutti i messaggi, rascunhos, caixa de saída, todos os e-mails, concepten, postvak uit,
    alle berichten, utkast, utkorg, utboks, udbakke, kladder, kladd, luonnokset, lähtevät, mustandid, melnraksti,
    juodraščiai, kopie robocze, wersje robocze, robocze, szkice, skrzynka nadawcza, koncepty, rozepsané, piszkozatok,
    ciorne, schițe, osnutki, skice, nacrti, taslaklar, giden kutusu, πρόχειρα, исходящие, черновики, вся почта,
    чернетки, чернови, טיוטות, المسودات, مسودات, ड्राफ्ट, ฉบับร่าง, แบบร่าง, thư nháp, bản nháp, draf, 发件箱, 草稿,
    草稿箱, 所有邮件, 下書き, すべてのメール, 임시보관함, 전체보관함, other users, shared folders,
    public folders, synchronisierungsprobleme, problèmes de synchronisation, problemas de sincronización,
    problemi di sincronizzazione, problemas de sincronização, synchronisatieproblemen
"""
# These may hold spam or good mail, so only the owner can say.
DOUBTFUL_NAMES = """
    quarantine, quarantined, quarantäne, quarantaine, cuarentena, quarantena, quarentena, karantän, kwarantanna,
    карантин, phishing, phish, scam, fraud, virus, viruses, malware, infected, suspicious, suspect, suspected,
    blocked, blacklist, blacklisted, blocklist, rejected, unwanted, greymail, graymail, false negatives
"""
# Words that leave a name's meaning as it is, as in "Trash old" and "sent-mail-jan-2011".
NEUTRAL_WORDS = """
    old older new archive archived backup copy jan feb mar apr may jun jul aug sep sept oct nov dec january february
    march april june july august september october november december
"""
# Words around "spam", "junk" or "ham", with or without spaces, as in "LearnAsSpam" and "caughtspam".
QUALIFIERS = """
    probably probable likely almost certainly certain definitely definite confirmed sure real caught missed filtered
    reported report learn learned learnt teach train training trained as is this my auto manual mail email e folder box
    trap high low easy hard to mark marked
"""


# The role of a folder: spam, ham, or to be skipped.

SKIP = "skip"
# Why a folder is skipped.
SENT, TRASH, DOUBTFUL, OTHER = "sent", "trash", "doubtful", "other"

GMAIL_FOLDERS = "[Gmail]", "[Google Mail]"

_FILE_SUFFIXES = re.compile(r"(?i)(?:\.(?:gz|bz2|xz|zst|lz4|tar|tgz|tbz2?|txz|mbox|mbx|sbd))+$")
_NEUTRAL_WORDS = frozenset(NEUTRAL_WORDS.split())
# Programs, mailing lists and words that have "spam" or "junk" in their name without meaning it.
_ABOUT_SPAM = "antispam|nbspam|rspam|spam(?:assassin|bayes|cop|haus|probe|dyke|alot)|junk(?:yard|ie|et)"
# Those of Gmail's labels that do not name a folder of the owner's.
_NOT_A_PLACE = re.compile(r"(?i)inbox|archived|opened|unread|important|starred|category .*")


def _words(name: str) -> list[str]:
    """The words of a name, without case, accents or digits. The public corpora have folders such as `spam_2`."""
    return re.findall(r"[^\W\d_]+", _without_accents(name.casefold()).replace("ı", "i"))


def _comparable(words: list[str]) -> str:
    return "".join(word.removesuffix("s") for word in words)


def _without_accents(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))


@cache
def _known_names() -> dict[str, str]:
    lists = {
        SPAM: SPAM_NAMES,
        HAM: HAM_NAMES,
        SENT: SENT_NAMES,
        TRASH: TRASH_NAMES,
        DOUBTFUL: DOUBTFUL_NAMES,
        OTHER: OTHER_SKIPPED_NAMES,
    }
    return {_comparable(_words(name)): meaning for meaning, text in lists.items() for name in text.split(",")}


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> str | None:
    """Spam, ham, a reason to skip the folder, or None for an ordinary name."""
    words = _words(name)
    for each in (words, [word for word in words if word not in _NEUTRAL_WORDS]):
        if known := _known_names().get(_comparable(each)):
            return known
    joined = "".join(words)
    if not re.search("spam|junk|ham|quarantin|phish", joined) or re.search(_ABOUT_SPAM, joined):
        return None
    around = f"(?:{'|'.join([*QUALIFIERS.split(), *_NEUTRAL_WORDS])}){{0,4}}"
    if found := re.fullmatch(f"{around}(?:((?:not?|non)(?:spam|junk)|ham)|spam|junk)s?{around}", joined):
        return HAM if found[1] else SPAM
    return DOUBTFUL if re.search("spam|junk|quarantin|phish", joined) else None


@lru_cache(maxsize=4096)
def name_parts(file_name: str) -> Names:
    """The folder names in one file or directory name, such as `.INBOX.&BCEEPwQwBDw-` or `Junk.mbox.gz`."""
    parts = _FILE_SUFFIXES.sub("", file_name).split(".")
    return tuple(from_modified_utf7(part) for part in parts if part)


def from_modified_utf7(name: str) -> str:
    return re.sub(r"&([A-Za-z0-9+,]*)-", _decoded_run, name)


def to_modified_utf7(name: str) -> str:
    return re.sub(r"&|[^ -~]+", _encoded_run, name)


def _encoded_run(run: re.Match[str]) -> str:
    encoded = b"" if run[0] == "&" else base64.b64encode(run[0].encode("utf-16-be", "replace"), altchars=b"+,")
    return f"&{encoded.decode().rstrip('=')}-"


def _decoded_run(run: re.Match[str]) -> str:
    try:
        return base64.b64decode(run[1] + "==", altchars=b"+,").decode("utf-16-be") or "&"
    except ValueError:
        return run[0]


def role_of(
    folder: Sequence[str], overrides: Mapping[str, str] | None = None, uses: Mapping[Names, str] | None = None
) -> str | None:
    """The role of the innermost name that has one. An override names a folder, or the end of its path."""
    if uses:
        folder = with_special_uses(tuple(folder), uses, overrides or ())
    for depth in range(len(folder), 0, -1):
        for pattern, role in (overrides or {}).items():
            if _ends_with(folder[:depth], pattern):
                return role
        if meaning := _meaning_at(folder, depth):
            return meaning if meaning in (SPAM, HAM) else SKIP
    return None


def role_within(given: str, inside: Names, overrides: Mapping[str, str]) -> str:
    """A class given for a whole path does not cover the Trash inside it, and ham does not cover its Junk."""
    chosen, role = role_of(inside, overrides), role_of(inside)
    if chosen and chosen != role:
        return chosen
    is_open = role is None or (given == SPAM and purpose_of(inside) == DOUBTFUL)
    agrees = role != SKIP and (role == SPAM) == (given == SPAM)
    return given if is_open or agrees else SKIP


def with_special_uses(folder: Names, uses: Mapping[Names, str], overrides: Iterable[str] = ()) -> Names:
    """The names to judge a folder by. A use that the store declares replaces a name, unless an override names it."""
    return tuple(
        name if any(_ends_with(folder[:depth], pattern) for pattern in overrides) else uses.get(folder[:depth], name)
        for depth, name in enumerate(folder, 1)
    )


def purpose_of(folder: Sequence[str]) -> str | None:
    """The meaning of the innermost name that has one."""
    return next(filter(None, (_meaning_at(folder, depth) for depth in range(len(folder), 0, -1))), None)


def _meaning_at(folder: Sequence[str], depth: int) -> str | None:
    """A folder in [Gmail] with an unknown name, such as Important, only shows mail that also lies in another."""
    is_gmails = depth > 1 and folder[depth - 2] in GMAIL_FOLDERS
    return meaning_of(folder[depth - 1]) or (OTHER if is_gmails else None)


def is_archive(folder: Sequence[str]) -> bool:
    """Whether it is where a client's Archive key puts mail, which may be a folder for each year or month."""
    innermost = next((words for name in reversed(folder) if (words := _words(name))), [])
    return _comparable(innermost) in {_comparable(_words(name)) for name in ARCHIVE_NAMES.split(",")}


def names_folder(pattern: str, folder: Sequence[str]) -> bool:
    """Whether an override names this folder or one around it."""
    return any(_ends_with(folder[: depth + 1], pattern) for depth in range(len(folder)))


def _ends_with(folder: Sequence[str], pattern: str) -> bool:
    wanted = [part.casefold() for piece in pattern.split("/") for part in name_parts(piece)]
    return bool(wanted) and [name.casefold() for name in folder[-len(wanted) :]] == wanted


def gmail_folder(labels: str) -> str:
    """The one of a Takeout message's labels that decides its class."""
    # A label such as IMAP_NonJunk is a keyword, which a client's own filter may have left.
    every_name = [name.strip(' "') for name in labels.split(",")]
    given = [name for name in every_name if name and not name.upper().startswith("IMAP_")]
    for role in (SPAM, SKIP):
        for name in given:
            if role_of([name]) == role and _words(name) != ["all", "mail"]:
                return name
    return next((name for name in given if not _NOT_A_PLACE.fullmatch(name) and not role_of([name])), "Inbox")


# Which folders are the owner's own, rather than shared by others.

# Where Cyrus, Dovecot, Courier and Exchange show folders that are not the owner's.
_SHARED = {"shared", "shared folders", "public", "public folders", "user", "users", "other users"}


def plain_name(folder: Names) -> str:
    """The folder's path in lower case, without the INBOX that some servers put every folder under."""
    names = [name.casefold() for name in folder]
    return "/".join(names[1:] if names[:1] == ["inbox"] else names)


def is_named_as_shared(folder: Names) -> bool:
    return bool(folder) and folder[0].casefold().lstrip("#") in _SHARED


def is_all_under_inbox(folders: Collection[Names]) -> bool:
    """Whether the server keeps the owner's folders under INBOX, judging by Sent and Trash if it has them."""
    telling = [folder for folder in folders if len(folder) < 3 and meaning_of(folder[-1]) in (SENT, TRASH)] or folders
    return bool(telling) and all(folder[0].casefold() == "inbox" for folder in telling)


def is_placed_as_own(folder: Names, folders: Collection[Names]) -> bool:
    """Whether a folder lies where only the owner's can, for a store that does not say which are shared.

    A shared folder lies inside a folder of any name, or else outside the inbox when the owner's are all under it.
    """
    if folder[0].casefold() == "inbox" or folder[0] in GMAIL_FOLDERS:
        return True
    others = [other for other in folders if other != folder and not is_named_as_shared(other)]
    has_own_under_inbox = is_all_under_inbox(others) and any(meaning_of(other[-1]) for other in others)
    return len(folder) == 1 and not has_own_under_inbox


# Which folder a class's mail is filed in. `recipe` and `sort` both choose here, so that they agree.

JUNK = "Junk"  # The folder that is made for spam if there is none.
_USUAL_JUNK = ("junk", "spam", "junk e-mail", "junk email", "bulk", "bulk mail")


def likeliest_folder(
    label: str, folders: Iterable[Names], overrides: Mapping[str, str], uses: Mapping[Names, str]
) -> Names | None:
    """The folder that the owner is likeliest to look in for this class. `uses` are those that a server declares."""

    def is_candidate(folder: Names) -> bool:
        # Junk that has been thrown away, such as Trash/Junk, is not the junk folder.
        is_discarded = label == SPAM and folder not in uses and role_of(folder[:-1], overrides, uses) == SKIP
        return role_of(folder, overrides, uses) == label and not is_discarded

    def rank(folder: Names) -> tuple[bool, int, bool, int, Names]:
        """First the server's choice, then the outermost, then a usual name, then the shortest."""
        name, depth = folder[-1], plain_name(folder).count("/")
        return folder not in uses, depth, name.lower() not in _USUAL_JUNK, len(name), folder

    return min(filter(is_candidate, folders), key=rank, default=None)


# Names of classes: those that the user types, and those made for `--by-folder`.

_READABLE_CHARACTERS = 50


def meant_class(label: str, known: Container[str], insist: bool = False) -> str:
    """The class that a typed label means. A typo is refused, since a new class would take mail from spam or ham."""
    name = label.lower()
    if insist or name in known:
        return class_name(label)
    if (meaning := meaning_of(label)) in (SPAM, HAM):
        return str(meaning)
    for usual in (SPAM, HAM):
        if is_one_slip_from(name, usual):
            raise SettingsError(f"did you mean {usual}? To start a class called {label!r}, add --new-class")
    return class_name(label)


def is_one_slip_from(typed: str, word: str) -> bool:
    """Whether they differ by one letter that is added, dropped or changed, or by two neighbours swapped."""

    def shortened(text: str) -> list[str]:
        return [text[:at] + text[at + 1 :] for at in range(len(text))]

    swapped = [word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1)]
    is_changed = len(typed) == len(word) and any(map(str.__eq__, shortened(typed), shortened(word)))
    return is_changed or word in shortened(typed) or typed in shortened(word) + swapped


class FolderClasses:
    """Gives each folder a name of its own that is safe in a header and a recipe."""

    def __init__(self) -> None:
        self._first_with_name: dict[str, Names] = {}

    def name(self, folder: Names) -> str | None:
        """The name of a folder's class, or None for the inbox, which has no class of its own."""
        if folder and folder[0].lower() == "inbox":
            folder = folder[1:]
        if not folder or folder[-1].lower() == "inbox":
            return None
        letters = _without_accents("-".join(folder).lower())
        name = re.sub(r"[^a-z0-9_]+", "-", letters).strip("-_").replace(SPAM, "sp-m")[:_READABLE_CHARACTERS]
        taken = self._first_with_name.setdefault(name, folder) != folder
        if taken or not letters.isascii() or name in ("", UNSURE, SKIP):
            return f"{name or 'folder'}-{xxh32_hexdigest('/'.join(folder).encode(errors='replace'))[:6]}"
        return name
