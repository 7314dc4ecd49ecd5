"""Made-up English and Chinese mail, for the tests and the demo. The same seed gives the same mail."""

import base64
import random
from email.header import Header

HAM = [
    (
        ["Minutes of the {0} meeting", "Re: {0} review", "Notes on the {0} draft", "Lunch before the {0} call?"],
        ["budget", "design", "release", "hiring", "roadmap", "database"],
        [
            "Thanks for sending the {0} notes yesterday.",
            "I have read the draft and left a few comments in the second section.",
            "Could we move our meeting to Thursday afternoon?",
            "The tests pass on my machine, but the build server still disagrees.",
            "Let me know whether the {0} figures look right to you.",
            "I will bring the printouts and we can go through them together.",
            "The team agreed to postpone the {0} decision until next week.",
        ],
    ),
    (
        ["关于{0}会议的安排", "回复：{0}报告的修改意见", "下周的{0}讨论"],
        ["项目", "预算", "课程", "实验", "设计"],
        [
            "昨天的{0}会议记录已经整理好了，请大家看一下。",
            "我觉得第二部分还需要再讨论，周四下午有时间吗？",
            "老师说{0}报告下周一之前交就可以。",
            "测试结果基本正常，只有一个问题还没有找到原因。",
            "中午一起去食堂吃饭吧，顺便聊聊{0}的进度。",
            "谢谢你的建议，我今天晚上就修改。",
        ],
    ),
]
SPAM = [
    (
        ["You have WON a {0}!", "Claim your free {0} now", "Final notice: your {0} is waiting"],
        ["jackpot", "cash prize", "gift card", "luxury watch", "casino bonus"],
        [
            "Congratulations, you are our lucky winner of a {0} worth $5,000!",
            "Click http://prizes.example.com/claim to collect it today.",
            "This exclusive offer expires in 24 hours, so act now!",
            "No purchase necessary, 100% free and guaranteed.",
            "Send your bank details to claim the {0} immediately.",
            "Call 1-800-555-0199 for instant cash.",
        ],
    ),
    (
        ["优惠代开{0}", "恭喜您获得{0}大奖", "{0}限时特价"],
        ["发票", "贷款", "现金", "会员"],
        [
            "本公司长期优惠代开各类{0}，点数低，验证后付款。",
            "恭喜您中奖88888元，请立即点击 http://jiang.example.com 领取。",
            "无抵押{0}，当天放款，利息最低。",
            "详情请加微信：daikai_8888，或致电13800138000。",
            "名额有限，先到先得，免费注册送红包！",
        ],
    ),
]


def mail(text="Hello.", subject="Hello", sender="someone@example.net", headers="", charset="utf-8"):
    subject = subject if subject.isascii() else Header(subject, charset).encode()
    top = f"From: {sender}\nTo: alice@example.org\nSubject: {subject}\n{headers}"
    return f"{top}MIME-Version: 1.0\nContent-Type: text/plain; charset={charset}\n\n{text}\n".encode(charset)


def _compose(kinds, rng):
    subjects, topics, sentences = rng.choice(kinds)
    topic = rng.choice(topics)
    return "\n".join(rng.sample(sentences, 4)).format(topic), rng.choice(subjects).format(topic)


def _dated(rng, domain):
    date = f"Date: Mon, {rng.randint(1, 28)} Feb 2027 {rng.randint(10, 23)}:{rng.randint(10, 59)}:00 +0000"
    return f"{date}\nMessage-ID: <{rng.getrandbits(48):x}@{domain}>\n"


def ham(seed):
    rng = random.Random(f"ham {seed}")
    sender = rng.choice(["design", "finance", "lab", "office", "support"]) + "@partner.example.net"
    return mail(*_compose(HAM, rng), sender, _dated(rng, "partner.example.net") + "User-Agent: Desktop Mail\n")


def spam(seed):
    rng = random.Random(f"spam {seed}")
    domain = f"offers{rng.randint(1, 99)}.example.com"
    return mail(*_compose(SPAM, rng), f"Promotions <win{rng.randint(1, 999)}@{domain}>", _dated(rng, domain))


def sly_spam(issue):
    """It reads like a colleague's mail, so a filter misses it at first."""
    text = f"Thanks for the meeting yesterday. I have read your notes, and our consulting seminar {issue} can help."
    headers = _dated(random.Random(issue), "seminars.example.com") + "User-Agent: Desktop Mail\n"
    return mail(text, f"Re: notes on seminar {issue}", "events@seminars.example.com", headers)


def loud_newsletter(issue):
    """It reads like spam, but its reader wants it."""
    text, _ = _compose(SPAM[:1], random.Random(issue))
    headers = _dated(random.Random(issue), "club.example.com")
    return mail(text, f"Claim your free gift card now ({issue})", "Promotions <club1@club.example.com>", headers)


def multipart(*parts, kind="mixed", boundary="cut", top="From: someone@example.net\nSubject: Parts\n"):
    """Each part is its own header, a blank line and its body."""
    inner = b"".join(b"--%s\n%s\n" % (boundary.encode(), part) for part in parts)
    header = f'{top}Content-Type: multipart/{kind}; boundary="{boundary}"\n\n'
    return header.encode() + inner + f"--{boundary}--\n".encode()


def attachment(name, data, kind="application/octet-stream"):
    top = f'Content-Type: {kind}\nContent-Disposition: attachment; filename="{name}"\n'
    return f"{top}Content-Transfer-Encoding: base64\n\n".encode() + base64.encodebytes(data)


def html(markup):
    return f"From: someone@example.net\nSubject: Page\nContent-Type: text/html; charset=utf-8\n\n{markup}".encode()
