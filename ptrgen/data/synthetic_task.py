"""A synthetic headline task that requires a pointer: each name occurs in only one pair."""

import json
import random
from collections.abc import Iterator

_VERBS = {
    "opened": "opens", "closed": "closes", "bought": "buys", "sold": "sells", "built": "builds",
    "lost": "loses", "found": "finds", "painted": "paints", "left": "leaves", "won": "wins",
    "visited": "visits", "rented": "rents",
}  # fmt: skip
_NOUNS = (
    "bakery", "mill", "farm", "bridge", "library", "factory", "castle", "garden", "museum",
    "harbour", "theatre", "school", "hotel", "market", "tower", "mine",
)  # fmt: skip
_ADJECTIVES = ("old", "new", "small", "huge", "famous", "empty")
_TIME_PHRASES = ("on Monday", "last week", "this morning", "in May", "at last")
_ONSETS = ("b", "br", "d", "f", "g", "gl", "k", "kr", "l", "m", "n", "p", "r", "s", "t", "v", "z")

PAIR_COUNT = 12_000


def generate_pairs() -> Iterator[tuple[str, str]]:
    """Yield (sentence, headline) pairs, deterministically."""
    rng, used_names = random.Random(0), set[str]()

    def generate_name() -> str:
        while (
            word := "".join(rng.choice(_ONSETS) + rng.choice("aeiou") for _ in range(3))
        ) in used_names:
            pass
        used_names.add(word)
        return word.capitalize()

    for _ in range(PAIR_COUNT):
        subject = " ".join(generate_name() for _ in range(rng.randint(1, 2)))
        past_tense, noun = rng.choice(list(_VERBS)), rng.choice(_NOUNS)
        town = generate_name()
        location = f" in {town}" if rng.random() < 0.7 else ""
        event = f"{subject} {past_tense} the {rng.choice(_ADJECTIVES)} {noun}{location}"
        # `witness` is a distractor, so the pointer must distinguish names by their position.
        witness, time_phrase = generate_name(), rng.choice(_TIME_PHRASES)
        source = rng.choice(
            [
                f"{event} {time_phrase}, {witness} said.",
                f"{witness} said {time_phrase} that {event}.",
                f"According to {witness}, {event} {time_phrase}.",
                f"{time_phrase[0].upper()}{time_phrase[1:]}, {event}.",
            ]
        )
        yield source, f"{subject} {_VERBS[past_tense]} {noun}{location}"


def generate_json_lines() -> bytes:
    return "".join(
        json.dumps({"source": source, "target": target}) + "\n"
        for source, target in generate_pairs()
    ).encode()
