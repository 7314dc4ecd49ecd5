"""Words that say nothing about a text's topic."""

ENGLISH_STOP_WORDS = frozenset(
    """
    about after again all also am an and any are as at be because been before being both but by can could did do does
    each for from get had has have he her here him his how if in into is it its just may me more most much must my no
    not now of off on once one only or other our out over own please same she should so some such than that the their
    them then there these they this those through to too under up us very was we were what when where which while who
    why will with would you your
    """.split()
)
CHINESE_STOP_WORDS = frozenset(
    """
    的 了 和 是 在 我 你 您 他 她 它 们 这 那 有 就 也 都 而 及 与 或 着 把 被 让 给 对 从 向 为
    以 于 之 等 吗 呢 吧 啊 不 很 还 又 再 请 可 能 会 要 到 个 将 已 我们 你们 他们 这个 那个 这些
    那些 这样 一个 一些 没有 可以 就是 还是 不是 因为 所以 但是 如果 或者 而且 以及 已经 什么 怎么 自己 我行
    本人 进行 通过 关于 对于 现在 即可 您好 你好
    """.split()
)
