"""What mail clients and servers call their special folders. A Maildir has only the name to tell them by.

Han characters are in their simplified forms, as `normalise` gives them, so that importing this loads no dictionary.
"""

JUNK = (
    "Junk, Spam, Junk E-mail, Junk Mail, Spam Mail, Bulk, Bulk Mail, 垃圾邮件, 垃圾信件, 迷惑メール, Спам, "
    "Spamverdacht, Courrier indésirable, Indésirables, Correo no deseado, Posta indesiderata, Lixo Eletrônico, "
    "Ongewenste e-mail, Нежелательная почта, Pourriel, Pourriels, Unerwünscht, Skräppost, Søppelpost, Uønsket mail, "
    "Uønsket post, Roskaposti, Wiadomości-śmieci, Nevyžádaná pošta, Nevyžiadaná pošta, Levélszemét, Gereksiz E-posta, "
    "Ανεπιθύμητα, Небажана пошта, 스팸, 스팸메일함, 정크 메일, דואר זבל, Thư rác"
)

NOT_JUNK = "Ham, Not Spam, Not Junk, No Spam, False Positives"

BINS = (
    "Trash, Bin, Deleted, Deleted Items, Deleted Messages, Deleted Mail, Recycle Bin, Recycled, Rubbish Bin, "
    "Wastebasket, Waste Bin, Wastebin, Trashcan, Garbage, Recently Deleted, "
    # Germanic
    "Papierkorb, Gelöscht, Gelöschte Elemente, Gelöschte Objekte, Gelöschte Nachrichten, Mülleimer, Abfalleimer, "
    "Prullenbak, Prullenmand, Verwijderd, Verwijderde items, Verwijderde berichten, Jiskefet, Asblik, Geskrapte items, "
    "Papperskorg, Papperskorgen, Borttaget, Borttagna objekt, Borttagna meddelanden, Skräpkorg, Papirkurv, "
    "Papirkurven, Papirkorg, Søppel, Søppelkasse, Slettet, Slettet post, Slettede elementer, Sletta element, "
    "Rusl, Ruslafata, Ruslakarfa, Eydd atriði, Ruskílat, Poubelle, Pabeierkuerf, "
    # Romance
    "Corbeille, Éléments supprimés, Messages supprimés, Papelera, Papelera de reciclaje, Eliminados, Basura, "
    "Elementos eliminados, Mensajes eliminados, Cestino, Posta eliminata, Elementi eliminati, Lixeira, Lixo, "
    "Reciclagem, Itens Excluídos, Itens Eliminados, Paperera, Elements suprimits, Papeleira, Coș, Coș de gunoi, "
    "Coş de gunoi, Gunoi, Elemente șterse, Elemente şterse, Escobilhièr, Chanaster da palpiri, "
    # Slavic and Baltic
    "Корзина, Удаленные, Удалённые, Кошик, Смітник, Видалені, Сметніца, Кошык, Выдаленыя, Кошче, Изтрити, "
    "Изтрити елементи, Корпа, Отпад, Смеће, Канта, Ѓубре, Избрисане ставке, Kosz, Usunięte, Elementy usunięte, "
    "Koš, Kôš, Odstraněná pošta, Odstraněné položky, Odstránené položky, Odstránená pošta, Smeće, Otpad, Korpa, "
    "Izbrisane stavke, Izbrisano, Smeti, Papjernik, Šiukšlinė, Šiukšliadėžė, Šiukšlės, Panaikinti elementai, "
    "Miskaste, Atkritne, Papīrgrozs, Izdzēstie vienumi, "
    # The rest of Europe
    "Roskakori, Poistetut, Prügikast, Kustutatud, Kustutatud üksused, Kuka, Lomtár, Törölt elemek, Κάδος, "
    "Απορρίμματα, Κάδος απορριμμάτων, Διαγραμμένα, Koshi, Hedhurina, Të fshira, Zakarrontzia, Ezabatutako elementuak, "
    "Sbwriel, Bin sbwriel, Bruscar, Sgudal, Lastez, Rubujo, Skart, "
    # Asia and Africa
    "Çöp, Çöp Kutusu, Silinmiş Öğeler, Silinenler, Zibil, Zibil qutusu, Себет, Жойылғандар, Savat, Chiqindi, "
    "Աղբարկղ, Աղբաման, ნაგავი, სანაგვე, წაშლილი, Хогийн сав, "
    "אשפה, סל מיחזור, סל המיחזור, פריטים שנמחקו, المهملات, سلة المهملات, المحذوفات, سلة المحذوفات, العناصر المحذوفة, "
    "زباله, سطل زباله, زباله‌دان, حذف شده, موارد حذف شده, ردی کی ٹوکری, کوڑے دان, "
    "ट्रैश, कचरा, रद्दी, कचरा पेटी, हटाए गए आइटम, ট্র্যাশ, আবর্জনা, குப்பை, ట్రాష్, చెత్తబుట్ట, ചവറ്റുകുട്ട, કચરાપેટી, ਰੱਦੀ, "
    "ಕಸದಬುಟ್ಟಿ, කුණු කූඩය, ถังขยะ, รายการที่ถูกลบ, ធុងសំរាម, ຖັງຂີ້ເຫຍື້ອ, အမှိုက်ပုံး, Thùng rác, Đã xóa, Các mục đã xóa, "
    "Sampah, Tong Sampah, Tempat Sampah, Kotak Sampah, Item Terhapus, Item Dihapus, Item Dipadam, Basurahan, "
    "回收站, 回收筒, 回收桶, 废纸篓, 废件箱, ゴミ箱, ごみ箱, 휴지통, 지운 편지함, 삭제된 항목, 삭제된 메시지, "
    "Tupio, Takataka, Udoti, መጣያ"
)

SENT = (
    "Sent, Sent Items, Sent Mail, Sent Messages, 寄件备份, 已发邮件, 보낸 편지함, Отправленные, Надіслані, Gesendet, "
    "Gesendete Elemente, Gesendete Objekte, Envoyés, Messages envoyés, Éléments envoyés, Enviados, "
    "Elementos enviados, Posta inviata, Itens Enviados, Verzonden, Verzonden items, Skickat, Sendt, Sendt post, "
    "Sendte elementer, Lähetetyt, Wysłane, Elementy wysłane, Odeslaná pošta, Elküldött elemek, Gönderilmiş Öğeler, "
    "Απεσταλμένα, 已发送, 已发送邮件, 已传送, 送信済み, 送信済みアイテム, 送信済みメール"
)

UNSENT = (
    "Draft, Drafts, Outbox, Templates, Notes, 发件箱, 下书き, 임시 보관함, Черновики, Чернетки, Entwürfe, "
    "Brouillons, Borradores, Bozze, Rascunhos, Concepten, Utkast, Kladder, Luonnokset, Kopie robocze, Koncepty, "
    "Piszkozatok, Taslaklar, Πρόχειρα"
)

OUTGOING = f"{SENT}, {UNSENT}"

# The server fills these: views of other folders, and what it keeps of expunged mail.
SERVER_MADE = "All, All Mail, All Messages, Virtual, Quarantine, Recoverable Items, Dumpster"
