import unicodedata

import pytest

from hamwise.message.lookalikes import skeleton
from testbed import made_up
from testbed.lessons import read, words

PLAIN = "Pay a fee to cope, and THE BANK will free your money"
DISGUISES = {
    "Cyrillic": PLAIN.translate(str.maketrans("aeopcyAEPHKTB", "аеорсуАЕРНКТВ")),
    "Greek": PLAIN.translate(str.maketrans("oAEPHKTBN", "οΑΕΡΗΚΤΒΝ")),
    "small capitals": PLAIN.lower().translate(str.maketrans("abcdefhiklmnoprtuwy", "ᴀʙᴄᴅᴇғʜɪᴋʟᴍɴᴏᴘʀᴛᴜᴡʏ")),
    "struck through": "".join(letter + "\u0336" * letter.isalpha() for letter in PLAIN),
    "with invisible characters": PLAIN.replace("money", "m\u200bо\u200bney"),
}


@pytest.mark.parametrize("kind", DISGUISES)
def test_disguised_words_read_plainly_and_the_trick_is_evidence(kind):
    raw = made_up.mail(DISGUISES[kind], DISGUISES[kind])
    content = read(raw).content
    assert (content.text.strip().lower(), content.tricks) == (PLAIN.lower(), {"look-alike letters"})
    assert words(raw) == words(made_up.mail(PLAIN, PLAIN))


@pytest.mark.parametrize(
    "text",
    [
        "Вера, а у нас сор в Windowsе, и cто писем",
        "Το και ο νόμος είναι στο PDF",
        "TNFα rose by 5 μg at 10 kΩ, says Вера",
        "Işık ılık, i̇stanbul, Łódź, ɛkɔ",
        unicodedata.normalize("NFD", "Tiếng Việt được, été, Ẹ́ káàbọ̀"),
    ],
)
def test_real_languages_are_unharmed(text):
    content = read(made_up.mail(text)).content
    assert (content.text.strip(), content.tricks) == (text, set())


def test_russian_padding_doesnt_shield_a_disguise():
    assert read(made_up.mail("Your mаilbox, для наших дорогих друзей")).content.text.startswith("Your mailbox, для")


@pytest.mark.parametrize("name", ["Dаnа Нolm", "DANA  H0LM", "ᴅᴀɴᴀ ʜᴏʟᴍ", "Dána HoIrn", "Ｄa\u200bna Ho1m"])
def test_names_that_look_alike_have_one_skeleton(name):
    assert skeleton(name) == skeleton("Dana Holm") != skeleton("Dana Helm")
