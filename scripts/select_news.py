"""Select the training pairs of the `news` model.

python -m scripts.select_news NEWS.jsonl.gz HEADLINES.jsonl.gz OUT.jsonl MIN_SUPPORT

A pair's support is the fraction of its headline's words that occur in its source.
"""

import sys

import pandas as pd

from ptrgen.text.words import WORD_TOKENIZER

_OVERSAMPLING_MIN_SUPPORT = 0.7  # pairs with at least this support are included twice
# Rule-based pairs cover fragments, paragraphs and sources that are already headlines.
_RULE_BASED_PAIR_COUNT = 40_000


def has_unsupported_number(source: str, target: str) -> bool:
    new_words = {*WORD_TOKENIZER.tokenize(target)} - {*WORD_TOKENIZER.tokenize(source)}
    return any(map(str.isdigit, "".join(new_words)))


def main(news_file: str, headlines_file: str, output_file: str, min_support: str) -> None:
    news, headlines = (pd.read_json(file, lines=True) for file in (news_file, headlines_file))
    news = news[news.support >= float(min_support)]
    news = news[
        [not has_unsupported_number(*pair) for pair in zip(news.source, news.target, strict=True)]
    ]
    rule_based = headlines[headlines.origin == "rule"].sample(
        _RULE_BASED_PAIR_COUNT, random_state=0
    )
    selected = pd.concat([news, news[news.support >= _OVERSAMPLING_MIN_SUPPORT], rule_based])
    selected[["source", "target"]].to_json(output_file, orient="records", lines=True)
    print(f"{len(news):,} distinct news pairs, {len(selected):,} rows in all")


if __name__ == "__main__":
    main(*sys.argv[1:])
