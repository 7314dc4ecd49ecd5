"""The X-Spam fields, in the forms that rules written for SpamAssassin and Sieve's `spamtest` expect."""

SPAM_FIELDS = "X-Spam-Flag", "X-Spam-Status", "X-Spam-Score", "X-Spam-Level"
REQUIRED_POINTS = 5  # SpamAssassin's threshold, which rules on X-Spam-Score and X-Spam-Level take for granted
MAX_STARS = 50


def spam_fields(is_spam: bool, score: float, threshold: float) -> list[tuple[str, str]]:
    """Where a list, a rule or a correction decided against the score, the numbers here follow the verdict."""
    required = max(0.1, round(min(threshold, 99), 1))
    score = max(score, required) if is_spam else min(score, required - 0.1)
    # Points rise slowly above the threshold: old rules discard mail from 10 on, which misjudged mail must not reach.
    below = min(score * REQUIRED_POINTS / required, REQUIRED_POINTS - 0.1)
    points = REQUIRED_POINTS + score - required if is_spam else below
    flag, status, score_field, level = SPAM_FIELDS
    fields = [(flag, "YES")] if is_spam else []
    fields.append((status, f"{'Yes' if is_spam else 'No'}, score={score:.1f} required={required:.1f}"))
    fields.append((score_field, f"{points:.1f}"))
    if points >= 1:
        fields.append((level, "*" * min(int(points), MAX_STARS)))
    return fields
