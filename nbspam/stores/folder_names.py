"""The names that mail clients and providers give to their folders, between commas."""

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
