"""The cases that must give the same results with the substitutes as with the real libraries.

Run as a script, it installs the substitutes and prints the results of `compute_results`.
"""

import json
import random
import sys
from urllib.parse import urlencode

TOLERANCE = 1e-4
TEXT = "Zyxtron and ZYXTRON met Dr. Qüx in 東京.\nThey paid $4.50 👩‍💻"
WHAT_IFS = [
    {"hide": [0, 2]},
    {"p_gen": 0},
    {"p_gen": 1},
    {"p_gen": 0.3, "p_gen_step": 1},
    {"hard": True},
    {"unknown": ["met"], "vocab_size": 100},
    {"start": ["the"], "watch": "paid"},
    {"beam": 1},
    {"beam": 6, "min_length": 8, "no_repeat_ngram": 2, "truncate": 9},
    {"occlusion": True, "reliance": True},
]
_ALPHABETS = [
    "abdimrsIMRS ıİſK ßẞéÑ e\u0301",
    "Dr.Inc.ınc.ph.d.U.S.'s’S<unk>",
    "0123456789٣३５ ,:/.-",
    "Привет Ёж αβΣς Հայ ქარ שָׁלוֹם مَرْحَبًا \u0600",
    "क्षत्रिय বাংলা ক্ষ தமிழ் ക്ഷ\u0d4e ්‍ය",
    "ภาษาไทยน้ำ ລາວ ខ្មែរ မြန်မာ",
    "東京都ひらがなカタカナー。、！ 한국어\u1100\u1161\u11a8",
    "👩💻🏽🇩🇪🇫❤\ufe0f\u20e3#©\u200d",
    " \t\n\r\x00\x1c\x85\xa0\xad\u200b\u200c\u200d\u2028\ufeff\ud800",
    "\"'()[]{}$£€@&_…—‐“”«»",
]


def generate_texts(count):
    """Return texts that mix a few scripts, and texts of arbitrary code points."""
    rng, texts = random.Random(0), []
    for _ in range(count):
        alphabet = "".join(rng.sample(_ALPHABETS, rng.randint(1, 3)))
        starts = rng.choices(range(len(alphabet)), k=rng.randint(1, 12))
        texts.append("".join(alphabet[start : start + rng.randint(1, 4)] for start in starts))
        texts.append("".join(chr(rng.randrange(0x20000)) for _ in range(8)))
    return texts


def list_page_requests():
    """Return a request for each page, each task, each what-if, and some invalid input."""
    from ptrgen.course.live.pages import PAGE_NAMES
    from ptrgen.data.examples import list_tasks

    def build_request(*actions, **params):
        return {"kind": "page", "query": urlencode(params), "actions": actions}

    own = {"model": "headlines", "text": TEXT, "reference": "Zyxtron meets quokka"}
    return [
        *(build_request(page=page, **own) for page in PAGE_NAMES),
        *(build_request({"task": model}) for model in list_tasks().values()),
        *(build_request({"changes": changes}, page="step_through", **own) for changes in WHAT_IFS),
        *(build_request({"text": text}) for text in (" ", "a " * 5000, "x" * 5000)),
        build_request({"changes": {"beam": 0}}),
    ]


def compute_results():
    from ptrgen.core.errors import InputError
    from ptrgen.core.run_options import RunOptions
    from ptrgen.course.live.worker import get_models, handle_request
    from ptrgen.data.examples import get_default_example
    from ptrgen.text.tokenizer_factory import make_tokenizer

    def trace(model, text, reference=None, **options):
        try:
            run = model.model.source.trace(text, reference, RunOptions(**options))
        except InputError as error:
            return str(error)
        return run.model_dump(mode="json")

    traces = {}
    for name, model in get_models().items():
        example = get_default_example(name)
        traces[name] = trace(model, example.text)
        traces[f"{name}, fed"] = trace(model, example.text, example.reference)
        for changes in WHAT_IFS:
            traces[f"{name}, {changes}"] = trace(
                model, TEXT, **{"min_length": 0, "max_length": 12} | changes
            )
    tokenizers = [make_tokenizer(kind, False, ()) for kind in ("words", "characters", "spaces")]
    return {
        "traces": traces,
        "tokens": [
            [text, [[t.tokenize(text), t.find_spans(text)] for t in tokenizers]]
            for text in generate_texts(2500)
        ],
        "pages": [
            json.loads(handle_request(json.dumps(request), lambda _: None))
            for request in list_page_requests()
        ],
    }


def find_differences(actual, expected, path=""):
    """Yield a description of each difference between two JSON values that exceeds rounding."""
    if isinstance(expected, dict) and isinstance(actual, dict) and actual.keys() == expected.keys():
        for key, value in expected.items():
            yield from find_differences(actual[key], value, f"{path}/{key}")
    elif isinstance(expected, list) and isinstance(actual, list) and len(actual) == len(expected):
        for index, value in enumerate(expected):
            yield from find_differences(actual[index], value, f"{path}/{index}")
    elif not _is_close(actual, expected, path):
        yield f"{path}: {actual!r:.200} != {expected!r:.200}"


def _is_close(actual, expected, path):
    if actual == expected:
        return True
    if isinstance(expected, float) and isinstance(actual, int | float):
        return abs(actual - expected) <= TOLERANCE * max(1, abs(expected))
    if path.endswith("/rank"):  # distant candidates differ by less than the rounding error
        return abs(actual - expected) <= expected // 50
    return path.endswith("/player/id")  # a hash of the unrounded numbers


if __name__ == "__main__":
    from ptrgen.course.live.substitutes import install_substitutes

    initial_modules = set(sys.modules)
    install_substitutes()
    results = compute_results()
    import ptrgen.course.live.cards  # noqa: F401

    results["files"] = {
        name: getattr(module, "__file__", None)
        for name, module in list(sys.modules.items())
        if name not in initial_modules
    }
    print(json.dumps(results))
