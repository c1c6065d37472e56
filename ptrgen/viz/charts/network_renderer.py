"""SVG diagram of the network at one step, shared by the player and the exported figures.

A diagram is a list of groups whose length is the same at every step, so the player replaces only
the groups that change. `data-part` is a group's glossary key. The CSS class `secret` marks elements
that would reveal the next token.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from math import tanh
from unicodedata import east_asian_width

from markupsafe import Markup

from ptrgen.analysis.formatting import format_number
from ptrgen.core.trace import AttentionMap, Candidate, FullStep, FullTrace
from ptrgen.viz.charts.svg import (
    render_arrow,
    render_element,
    render_rect,
    render_symbol,
    render_text,
    truncate_word,
)

HEIGHT = 446
FLOW_TOP = 246  # y where the flow section (pointer, switch, generator) starts
# The x coordinates below are those of the narrowest diagram. A wider encoder adds `extra_width`,
# which moves the decoder's side right by all of it and the center by half.
_MIN_WIDTH, _MIN_ENCODER_WIDTH, _MAX_ENCODER_WIDTH = 1060, 690, 1100
_DECODER_COLUMNS = (770, 850, 930, 1010)
_BAR_TOP, _BAR_HEIGHT = 134, 46
_CONTEXT_POSITION = (722, 206)
_CARD_TOP, _CARD_HEIGHT = 322, 120
# The left edge and the width of each distribution's card.
_POINTER_CARD, _FINAL_CARD, _GENERATOR_CARD = (2, 262), (388, 284), (796, 262)
_MAX_BAND_THICKNESS = 56  # thickness of a band with weight 1


class NetworkRenderer:
    def __init__(self, trace: FullTrace, max_encoder_width: int = _MAX_ENCODER_WIDTH) -> None:
        self._trace, self._coverage = trace, trace.coverage
        self._column_widths = [_compute_column_width(word) for word in trace.source_text]
        needed_width = min(sum(self._column_widths), max_encoder_width)
        self._encoder_width = max(needed_width, _MIN_ENCODER_WIDTH)
        self._extra_width = self._encoder_width - _MIN_ENCODER_WIDTH
        self.width = _MIN_WIDTH + self._extra_width
        peaks = [step.peak_position for step in trace.steps]
        self._windows = _compute_windows(self._column_widths, peaks, self._encoder_width)
        self._encoder_cache: dict[range, Markup] = {}

    def render_groups(self, t: int) -> list[Markup]:
        return [*self._render_upper_half(t), *self.render_flow(t)]

    def render_flow(self, t: int) -> list[Markup]:
        step, unit = self._trace.steps[t], self._trace.unit
        generator_size, extra_width = self._trace.generator_size, self._extra_width
        generator_card = (_GENERATOR_CARD[0] + extra_width, _GENERATOR_CARD[1])
        final_card = (_FINAL_CARD[0] + extra_width // 2, _FINAL_CARD[1])
        generator = self._render_candidates(
            step, generator_card, "p_vocab", lambda w: (w.p_vocab, 0)
        )
        final = self._render_candidates(
            step, final_card, "probability", lambda w: (w.generated, w.copied)
        )
        groups = [
            _render_part(
                "generator",
                _render_band(
                    final_card[0] + final_card[1], generator_card[0], step.p_gen, "generate"
                ),
            ),
            _render_part(
                "generator",
                _render_card_frame(
                    generator_card, "Generator", f"{generator_size:,} {unit}s", "generate"
                ),
                generator,
            ),
        ]
        mixture_subtitle = "both added" if step.p_gen is not None else "the generator alone"
        groups.append(
            _render_part(
                "mixture",
                _render_card_frame(final_card, f"Next {unit}", mixture_subtitle, "strong"),
                final,
            )
        )
        if step.p_gen is None:
            center_x = _POINTER_CARD[0] + _POINTER_CARD[1] / 2
            placeholder = render_rect(
                _POINTER_CARD[0], _CARD_TOP, _POINTER_CARD[1], _CARD_HEIGHT, "ghost", rx=10
            )
            return [
                *groups,
                render_element(
                    "g", placeholder, render_text(center_x, 387, "no pointer", style="middle quiet")
                ),
            ]
        pointer = self._render_candidates(
            step, _POINTER_CARD, "p_pointer", lambda w: (0, w.p_pointer)
        )
        pointer_subtitle = (
            f"attention by {unit}" if step.copy_attention is None else "a second attention"
        )
        return [
            *groups,
            _render_part(
                "pointer",
                _render_band(
                    _POINTER_CARD[0] + _POINTER_CARD[1], final_card[0], step.p_copy, "copy"
                ),
            ),
            _render_part(
                "pointer",
                _render_card_frame(_POINTER_CARD, "Pointer", pointer_subtitle, "copy"),
                pointer,
            ),
            _render_part("p_gen", _render_switch(step.p_gen, extra_width)),
        ]

    def _render_upper_half(self, t: int) -> list[Markup]:
        trace, step, window = self._trace, self._trace.steps[t], self._windows[t]
        edges = [0, *accumulate(self._column_widths[i] for i in window)]
        # Scale the columns to fill the encoder's width.
        scale = min(1.5, self._encoder_width / edges[-1])
        x_by_position = {i: 2 + scale * (edges[k] + edges[k + 1]) / 2 for k, i in enumerate(window)}
        if window not in self._encoder_cache:
            self._encoder_cache[window] = _render_part(
                "encoder", self._render_encoder(x_by_position)
            )
        groups = [
            render_element(
                "g", _render_connections(step, max(x_by_position.values()) + 30, self._extra_width)
            ),
            self._encoder_cache[window],
            _render_part("state", self._render_decoder(t)),
            _render_part("context", _render_context(x_by_position, step, self._extra_width)),
            _render_part(
                "attention", _render_attention(x_by_position, step.attention, trace.what_if.hide)
            ),
        ]
        if trace.has_coverage:
            groups.append(
                _render_part("coverage", _render_coverage(x_by_position, self._coverage[t]))
            )
        if len(window) < len(trace.source):
            groups.append(_render_part("attention", _render_overview(step.attention, window)))
        return groups

    def _render_encoder(self, x_by_position: dict[int, float]) -> list[Markup]:
        trace, is_unknown = self._trace, self._trace.source_unk_mask
        shapes = [
            _render_title(2, 14, "Encoder", "reads the source once:", render_symbol("h", "i"))
        ]
        for i, x in x_by_position.items():
            if is_unknown[i]:
                shapes.append(
                    render_rect(
                        x - self._column_widths[i] / 2 + 2,
                        26,
                        self._column_widths[i] - 4,
                        24,
                        "unknown",
                        rx=6,
                    )
                )
            shapes += [
                render_text(x, 43, truncate_word(trace.source_text[i], 12), style="middle"),
                render_text(
                    x,
                    64,
                    "<unk>" if is_unknown[i] else str(trace.encoder_ids[i]),
                    style="middle small quiet",
                ),
                _render_vector(x, 70, trace.encoder_states[i] if trace.encoder_states else ()),
            ]
            if i + 1 in x_by_position:
                shapes.append(
                    render_element(
                        "path.link",
                        d=f"M{x + 18:.0f} 80H{x_by_position[i + 1] - 18:.0f}m0 8H{x + 18:.0f}",
                    )
                )
        return shapes

    def _render_decoder(self, t: int) -> list[Markup]:
        trace = self._trace
        shapes = [
            _render_title(
                740 + self._extra_width,
                14,
                "Decoder",
                "reads what came before:",
                render_symbol("s", "t"),
            )
        ]
        for step_index, column_x in enumerate(_DECODER_COLUMNS, t + 1 - len(_DECODER_COLUMNS)):
            x = column_x + self._extra_width
            if step_index < 0:
                continue
            previous_step = trace.steps[step_index - 1] if step_index else None
            is_unknown = previous_step is not None and (
                previous_step.id >= trace.vocab_size or previous_step.is_unk
            )
            input_label = "<unk>" if is_unknown else str(previous_step.id) if previous_step else ""
            word = truncate_word(previous_step.text if previous_step else "<sos>", 9)
            shapes += [
                render_text(
                    x, 43, word, style="middle strong" if step_index == t else "middle quiet"
                ),
                render_text(x, 64, input_label, style="middle small quiet"),
                _render_vector(x, 70, trace.steps[step_index].state, is_current=step_index == t),
            ]
            if step_index < t:
                shapes.append(render_arrow(f"M{x + 19} 84h38", x + 61, 84, "right"))
        return shapes

    def _render_candidates(
        self,
        step: FullStep,
        card: tuple[int, int],
        field: str,
        get_contributions: Callable[[Candidate], tuple[float, float]],
    ) -> Markup:
        """Render the top three candidates by `field`.

        The final distribution's card always includes the output token.
        """
        ranked = sorted(step.candidates, key=lambda word: -getattr(word, field))
        top_candidates = [word for word in ranked[:3] if getattr(word, field) > 0]
        if field == "probability" and all(word.id != step.id for word in top_candidates):
            top_candidates = [*top_candidates[:2], *(word for word in ranked if word.id == step.id)]
        left, width = card
        bar_x, bar_width, rows = left + 104, width - 180, []
        for row, word in enumerate(top_candidates):
            y, (generated, copied) = _CARD_TOP + 52 + 27 * row, get_contributions(word)
            style = "end strong" if word.id == step.id else "end"
            if word.blocked:
                style += " blocked"
            rows += [
                render_text(bar_x - 8, y, truncate_word(word.text, 10), style=style),
                render_rect(bar_x, y - 13, bar_width, 15, "rail", rx=3),
                render_rect(bar_x, y - 13, bar_width * copied, 15, "copied"),
                render_rect(
                    bar_x + bar_width * copied, y - 13, bar_width * generated, 15, "generated"
                ),
                render_text(
                    left + width - 8,
                    y,
                    format_number(getattr(word, field)),
                    style="end number",
                ),
            ]
        return render_element("g.secret", rows)


def _format_weight(weight: float) -> str:
    """Format an attention weight in at most 5 characters. Only an exact zero gives "0"."""
    if weight >= 0.01:
        return f"{weight:.2f}"
    return f"{weight:.0e}".replace("e-0", "e-") if weight else "0"


def _compute_column_width(word: str) -> int:
    display_width = sum(
        2 if east_asian_width(character) == "W" else 1 for character in truncate_word(word, 12)
    )
    return max(44, 9 * display_width + 12)


def _compute_windows(widths: Sequence[int], peaks: Sequence[int], max_width: int) -> list[range]:
    """Return each step's visible source range. It moves only when the attention peak leaves it."""
    windows: list[range] = []
    for peak in peaks:
        if windows and peak in windows[-1]:
            windows.append(windows[-1])
            continue
        start = stop = max(0, peak - 2)
        while stop < len(widths) and sum(widths[start : stop + 1]) <= max_width:
            stop += 1
        while start and sum(widths[start - 1 : stop]) <= max_width:
            start -= 1
        windows.append(range(start, stop))
    return windows


def _render_part(name: str, *shapes: Markup | Sequence[Markup]) -> Markup:
    return render_element("g", *shapes, data_part=name)


def _render_title(
    x: float, y: float, name: str, subtitle: str, *suffixes: Markup, style: str = "strong"
) -> Markup:
    return render_text(
        x,
        y,
        render_element(f"tspan.title.{style}", name),
        render_element("tspan.remark", subtitle, dx=7),
        " ",
        *suffixes,
    )


def _render_vector(x: float, y: float, values: Sequence[float], is_current: bool = False) -> Markup:
    """Render one stripe per value: upward if positive, downward if negative."""
    stripes = "".join(
        f"M{x - 12.25 + 3.5 * k:.1f} {y + 14}v{-12 * tanh(2 * v):.1f}" for k, v in enumerate(values)
    )
    box = render_rect(x - 18, y, 36, 28, "box current" if is_current else "box", rx=5)
    return render_element("g", box, render_element("path.stripes", d=stripes))


def _render_connections(step: FullStep, attention_end: float, extra_width: int) -> list[Markup]:
    x, y = _CONTEXT_POSITION[0] + extra_width, _CONTEXT_POSITION[1]
    state_x, generator_x = _DECODER_COLUMNS[-1] + extra_width, 900 + extra_width
    switch_x = 654 + extra_width // 2
    to_attention = f"M{state_x - 8} 100C{state_x - 8} 150 {state_x - 50} 157 {generator_x} 157"
    to_generator = f"M{x + 60} {y + 14}H{generator_x - 40}Q{generator_x} {y + 14} {generator_x} 260"
    wires = [
        render_arrow(f"{to_attention}H{attention_end + 6:.0f}", attention_end, 157, "left"),
        render_arrow(f"M{state_x + 8} 100V314", state_x + 8, 320, "down", "generate"),
        render_arrow(f"{to_generator}V314", generator_x, 320, "down", "generate"),
    ]
    if step.p_gen is not None:
        if step.copy_attention is None:  # otherwise the pointer has a separate attention
            wires.append(render_arrow("M24 204V314", 24, 320, "down", "copy"))
        from_context = f"M{x} {y + 29}V250Q{x} 270 {x - 20} 270H{switch_x + 6}"
        from_state = f"M{state_x} 100V240Q{state_x} 288 {state_x - 50} 288H{switch_x + 6}"
        wires += [
            render_arrow(from_context, switch_x, 270, "left"),
            render_arrow(from_state, switch_x, 288, "left"),
        ]
    return wires


def _render_attention(
    x_by_position: dict[int, float], weights: AttentionMap, hidden: Sequence[int]
) -> list[Markup]:
    tracks = [
        render_rect(x - 16, _BAR_TOP, 26, _BAR_HEIGHT, "rail", rx=3) for x in x_by_position.values()
    ]
    values = []
    for i, x in x_by_position.items():
        height = _BAR_HEIGHT * weights[i]
        style = "middle small copy strong" if weights[i] >= 0.05 else "middle small quiet"
        values += [
            render_rect(x - 16, _BAR_TOP + _BAR_HEIGHT - height, 26, height, "copied"),
            render_text(
                x - 3, 196, "hidden" if i in hidden else _format_weight(weights[i]), style=style
            ),
        ]
    title = _render_title(
        2, 124, "Attention", "where it looks:", render_symbol("a", "t"), style="copy"
    )
    return [title, *tracks, render_element("g.secret", values)]


def _render_coverage(x_by_position: dict[int, float], coverage: AttentionMap) -> list[Markup]:
    shapes = [
        render_rect(262, 112, 6, 13, "covered"),
        _render_title(273, 124, "Coverage", "so far", style="quiet"),
    ]
    for i, x in x_by_position.items():
        height = _BAR_HEIGHT * min(1, coverage[i])
        shapes.append(render_rect(x + 12, _BAR_TOP + _BAR_HEIGHT - height, 6, height, "covered"))
    return shapes


def _render_overview(weights: AttentionMap, window: range) -> list[Markup]:
    """Render the attention over the whole source as a strip, with `window` outlined."""
    left, width = 480, 212
    position_width = width / len(weights)
    marks = "".join(
        f"M{left + (i + 0.5) * position_width:.1f} 124v{-max(1.5, 14 * weight):.1f}"
        for i, weight in enumerate(weights)
        if weight >= 0.02
    )
    return [
        render_rect(left, 110, width, 14, "rail"),
        render_element(
            "g.secret",
            render_element("path.marks", d=marks, stroke_width=max(1.5, position_width - 1)),
        ),
        render_rect(
            left + window.start * position_width,
            108,
            len(window) * position_width,
            18,
            "window",
            rx=2,
        ),
        render_text(left + width + 6, 122, f"all {len(weights):,} positions", style="small quiet"),
    ]


def _render_context(
    x_by_position: dict[int, float], step: FullStep, extra_width: int
) -> list[Markup]:
    x, y = _CONTEXT_POSITION[0] + extra_width, _CONTEXT_POSITION[1]
    ribbons = [
        render_element(
            "path.ribbon",
            d=f"M{start - 3:.0f} 202C{start - 3:.0f} {y + 22} "
            f"{(start + x) / 2:.0f} {y + 14} {x - 19} {y + 14}",
            stroke_width=12 * step.attention[i],
        )
        for i, start in x_by_position.items()
    ]
    return [
        render_text(x + 25, y + 19, render_symbol("c", "t")),
        render_text(x - 18, y - 8, "Context", style="title strong"),
        _render_vector(x, y, ()),
        render_element("g.secret", ribbons, _render_vector(x, y, step.context)),
    ]


def _render_card_frame(card: tuple[int, int], name: str, subtitle: str, style: str) -> list[Markup]:
    box = render_rect(card[0], _CARD_TOP, card[1], _CARD_HEIGHT, "box", rx=10)
    return [box, _render_title(card[0] + 12, _CARD_TOP + 23, name, subtitle, style=style)]


def _render_band(start: int, end: int, weight: float | None, channel: str) -> list[Markup]:
    """Render the switch weight of one channel. `weight` is None if there is no switch."""
    center_x, thickness = (start + end) / 2, _MAX_BAND_THICKNESS * (1 if weight is None else weight)
    shapes = [render_rect(start, 396 - thickness / 2, end - start, thickness, f"band {channel}")]
    if weight is not None:
        shapes.append(
            render_text(
                center_x, 358, f"× {format_number(weight)}", style=f"middle times {channel}"
            )
        )
    name = (
        ["1 − " if channel == "copy" else "", render_symbol("p", "gen")]
        if weight is not None
        else []
    )
    return [
        render_element("g.secret", shapes),
        render_text(center_x, 334, *name, style=f"middle {channel}"),
    ]


def _render_switch(p_gen: float, extra_width: int) -> list[Markup]:
    left, width = 420 + extra_width // 2, 220
    copy_x, generate_x = 326 + extra_width // 4, 734 + 3 * extra_width // 4
    copied = width * (1 - p_gen)
    return [
        render_arrow(
            f"M{left - 12} 279H{copy_x + 30}Q{copy_x} 279 {copy_x} 300V310",
            copy_x,
            316,
            "down",
            "copy",
        ),
        render_arrow(
            f"M{left + width + 12} 301H{generate_x - 20}Q{generate_x} 301 {generate_x} 310",
            generate_x,
            316,
            "down",
            "generate",
        ),
        render_rect(left - 12, 252, width + 24, 56, "box current", rx=10),
        _render_title(left, 274, "Switch", "copy or generate"),
        render_rect(left, 283, width, 15, "rail"),
        render_element(
            "g.secret",
            render_rect(left, 283, copied, 15, "copied"),
            render_rect(left + copied, 283, width - copied, 15, "generated"),
        ),
    ]
