import logging
import random

import jieba
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hamwise.message import entities
from hamwise.message.entities import find_entities
from hamwise.message.envelope import is_authenticated
from hamwise.message.normalise import condense, normalise, segment
from testbed import made_up
from testbed.lessons import features, keys

ENTITY_PIECES = [
    *"5 138 0013 8000 - . ) + $ € £ ¥ usd rmb eur dollars yuan 万 亿 千 美元 块 http:// www. example.cn sales@".split(),
    *"qq 扣扣 企鹅 微信 薇信 威信 v信 加v 加微 wechat weixin vx wx : daikai_88".split(),
    " ",
]


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("ＦＲＥＥ　Ｍｏｎｅｙ １００", "free money 100"),
        ("fr\u200bee mo\xadney \u3164no\ufeffw", "free money now"),
        ("𝐟𝐫𝐞𝐞 STRASSE Straße", "free strasse strasse"),
        ("優惠代開發票，歡迎\u200d聯繫", "优惠代开发票,欢迎联系"),
    ],
)
def test_disguised_text_gives_the_tokens_of_the_plain_form(disguised, plain):
    assert keys(made_up.mail(disguised, disguised)).tolist() == keys(made_up.mail(plain, plain)).tolist()


def test_chinese_is_cut_as_jieba_cuts_it(tmp_path):
    jieba.setLogLevel(logging.ERROR)
    reference = jieba.Tokenizer()
    reference.tmp_dir = tmp_path
    sentences = [line.format("项目") for _, _, lines in (made_up.HAM[1], made_up.SPAM[1]) for line in lines]
    runs = "".join(char if "\u4e00" <= char <= "\u9fd5" else " " for char in " ".join(sentences)).split()
    rng = random.Random(1)
    # Shuffled characters make words that no dictionary has, which the hidden Markov model must cut.
    runs += ["".join(rng.sample("".join(runs), 12)) for _ in range(300)]
    assert segment(" ".join(runs)).split() == [word for run in runs for word in reference.cut(run)]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("only $1,299.00 or 50 dollars", [("money", "$1299"), ("money", "dollars50")]),
        ("奖金８８万元，￥5", [("money", "¥5"), ("money", "万元88")]),
        ("see HTTPS://Shop.Example.com:8/a or www.example.cn。", [("url", "shop.example.com"), ("url", "example.cn")]),
        ("写信给Sales.1@Example.com谢谢", [("address", "sales.1@example.com")]),
        ("电话138-0013-8000或+86 138 0013 8000", [("phone", "3800138000")] * 2),
        ("call (202) 555-0143 or 010-12345678", [("phone", "2025550143"), ("phone", "1012345678")]),
        ("卡号6222 0200 0000 0000 123", [("card", "6222020000000000123")]),
        ("加ＱＱ：12345678", [("qq", "12345678")]),
        ("加微信 daikai_88 或 WeChat: other_id", [("wechat", "daikai_88"), ("wechat", "other_id")]),
        ("on 2027-01-02 at 192.168.100.200, version 1.2.3, use wechat instead", []),
    ],
)
def test_amounts_and_contact_points_are_found_in_one_spelling(text, found):
    assert find_entities(normalise(condense(text))) == found


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(ENTITY_PIECES), max_size=12).map("".join))
def test_the_quick_look_for_entities_passes_over_none(text):
    assert find_entities(text) == [entity for _, search in entities._SEARCHES for entity in search(text)]


def test_an_entity_is_a_token_both_as_a_kind_and_as_a_value():
    tokens = [word for family in features(made_up.mail("QQ 12345678")).words for word in family]
    assert {b"qq: any", b"qq: 12345678"} <= set(tokens)


@pytest.mark.parametrize(
    ("results", "passes"),
    [
        ([b"mx.example.org; dkim=pass (2048-bit key) header.d=example.net header.s=a"], True),
        ([b"mx.example.org 1;\n spf=fail; dmarc=pass header.from=mail.example.net"], True),
        ([b"mx.example.org; spf=pass smtp.mailfrom=bounce@example.net"], True),
        ([b"mx.example.org; dkim=pass header.d=example.com"], False),
        ([b"mx.example.org; dkim=pass header.d=ample.net"], False),
        ([b"mx.example.org; dkim=fail header.d=example.net"], False),
        ([b"mx.example.org; spf=none (a; dkim=pass header.d=example.net )"], False),
        ([b'mx.example.org; spf=none smtp.mailfrom="; dkim=pass header.d=example.net "@x'], False),
        ([b"mx.example.com; dkim=pass header.d=example.net"], False),
        ([b"mx.example.org; dkim=none", b"mx.example.org; dkim=pass header.d=example.net"], False),
    ],
)
def test_only_the_named_verifiers_aligned_pass_authenticates(results, passes):
    fields = [(b"from", b""), *((b"authentication-results", value) for value in results)]
    assert is_authenticated(fields, "mx.example.org", "news@mail.example.net") == passes
