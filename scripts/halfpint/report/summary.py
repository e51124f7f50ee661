"""Define what readers of summary.json share. The report stage writes that file."""

from typing import Any

FORMAT_VERSION = 1
MAX_SHORTLIST_LOSS = 0.1  # In validation BLEU.

Summary = dict[str, Any]  # The whole file, or one system's row in it.


def describe_shortlist_check(check: Summary) -> str:
    """Return a sentence that says whether a shortlist was kept, and what it costs."""
    scores = (
        f"validation BLEU is {check['bleu_with']:.2f} with it and {check['bleu_without']:.2f} "
        f"without, and {check['changed_lines']:.1%} of lines change"
    )
    if check["kept"]:
        return f"the shortlist was kept: {scores}"
    return (
        f"the shortlist was dropped, as it costs more than {MAX_SHORTLIST_LOSS} BLEU: {scores}. "
        "A larger shortlist.frequent or shortlist.best costs less"
    )
