"""Format the calculator's results for the browser."""

import math
from base64 import b64encode
from collections.abc import Mapping, Sequence

from ptrgen.analysis.formatting import encode_csv, format_number
from ptrgen.core.errors import InputError
from ptrgen.course.calculator import CalculatorResult, compute_loss, evaluate_calculator
from ptrgen.course.calculator_inputs import FIELDS_BY_VIEW, CalculatorInputs
from ptrgen.course.payloads import (
    CalculatorField,
    CalculatorPayload,
    CalculatorSection,
    CalculatorTable,
    IdRow,
)
from ptrgen.text.vocabulary import SPECIAL_TOKENS

_FIELD_LABELS = {
    "vocabulary": "Vocabulary, after the four special tokens",
    "text": "Source",
    "attention": "Attention on each source word",
    "p_gen": "p_gen",
    "p_vocab": "P_vocab of some words; the others share the rest",
    "probabilities": "The probability that each target got",
}
_GRADIENT_NOTE = (
    "The gradient is that of the word's loss on the switch's logit: p_gen minus the generator's "
    "share. Learning raises p_gen where it is negative."
)


def build_calculator_payload(
    inputs: CalculatorInputs, views: Sequence[str] = tuple(FIELDS_BY_VIEW)
) -> CalculatorPayload:
    """Build one section per view. A field appears in the first section that uses it."""
    sections, unassigned_values = {}, dict(inputs)
    for view in dict.fromkeys(views):
        fields = [
            CalculatorField(name=name, label=_FIELD_LABELS[name], value=unassigned_values.pop(name))
            for name in FIELDS_BY_VIEW[view]
            if name in unassigned_values
        ]
        sections[view] = CalculatorSection(view=view, fields=fields)
    try:
        result = evaluate_calculator(inputs)
    except InputError as error:
        return CalculatorPayload(sections=[*sections.values()], error_message=str(error))
    if section := sections.get("hand_ids"):
        section.id_rows = _build_id_rows(result)
    if section := sections.get("hand_mixture"):
        section.table = _build_mixture_table(result)
    if section := sections.get("hand_loss"):
        section.table = _build_loss_table(result)
    return CalculatorPayload(sections=[*sections.values()], error_message="")


def _build_id_rows(result: CalculatorResult) -> list[IdRow]:
    def build_row(title: str, subtitle: str, ids: Sequence[int]) -> IdRow:
        words = [(result.words[i].word, i, i >= result.vocab_size) for i in ids]
        return IdRow(title=title, subtitle=subtitle, words=words)

    vocabulary_subtitle = f"{result.vocab_size} entries are fixed"
    return [
        build_row("The source as ids", "a dashed word's id is temporary", result.source_ids),
        build_row("What the encoder reads", "", result.encoder_ids),
        build_row("The extended vocabulary", vocabulary_subtitle, range(len(result.words))),
    ]


def _build_mixture_table(result: CalculatorResult) -> CalculatorTable:
    words = [w for w in result.words if w.p_vocab + w.p_pointer > 0 or w.id >= len(SPECIAL_TOKENS)]
    rows = [
        {
            "word": w.word,
            "id": str(w.id),
            "kind": w.kind,
            "P_vocab": format_number(w.p_vocab, 3),
            "attention": format_number(w.p_pointer, 3),
            "generated + copied": f"{format_number(w.generated, 3)} + {format_number(w.copied, 3)}",
            "P": format_number(w.probability, 3),
            "copy share": "–" if w.copy_share is None else f"{w.copy_share:.0%}",
            "loss": "impossible" if w.loss is None else format_number(w.loss, 3),
            "gradient": "–"
            if w.switch_push is None
            else format_number(-w.switch_push).replace("-", "−"),
        }
        for w in words
    ]
    summed_fields = {"P_vocab": "p_vocab", "attention": "p_pointer", "P": "probability"}
    totals = {
        column: f"{sum(getattr(w, name) for w in words):.3f}"
        for column, name in summed_fields.items()
    }
    rows.append(dict.fromkeys(rows[0], "") | {"word": "total"} | totals)
    p_gen, p_copy = format_number(result.p_gen), format_number(1 - result.p_gen)
    weights = " ".join(map(format_number, result.attention))
    title = f"P(w) = {p_gen} × P_vocab + {p_copy} × attention"
    table = _build_table(title, f"attention, scaled to add up to 1: {weights}", rows, "mixture.csv")
    table.bars, table.note = [(w.generated, w.copied) for w in words], _GRADIENT_NOTE
    return table


def _build_loss_table(result: CalculatorResult) -> CalculatorTable:
    rows = [
        {"target": str(n), "P": f"{p:g}", "−log P": f"{compute_loss(p):.4f}" if p else "impossible"}
        for n, p in enumerate(result.probabilities, 1)
    ]
    mean = f"{result.mean_loss:.4f}" if math.isfinite(result.mean_loss) else "infinite"
    subtitle = "the mean of −log P over the targets"
    return _build_table(f"Mean loss: {mean}", subtitle, rows, "losses.csv")


def _build_table(
    title: str, subtitle: str, records: Sequence[Mapping[str, str]], file_name: str
) -> CalculatorTable:
    columns, rows = [*records[0]], [[*record.values()] for record in records]
    return CalculatorTable(
        title=title,
        subtitle=subtitle,
        columns=columns,
        rows=rows,
        file_name=file_name,
        csv_base64=b64encode(encode_csv([columns, *rows])).decode(),
    )
