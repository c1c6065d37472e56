// For a source of several lines: the line that each part of the output depends on.

import { requireValue } from "../arrays.ts";
import { el, markCurrent, renderBar, renderHeading } from "../dom.ts";
import { formatPercent } from "../format.ts";
import type { Player } from "../player/player.ts";
import type { Panel } from "./registry.ts";
import "./dependence.css";

export function createDependencePanel(player: Player): Panel {
  const { lines, parts } = requireValue(
    player.payload.details.dependence?.[player.state.run],
    "dependence",
  );
  const phrases = parts.map(({ text, steps: [start], lines: indices }) =>
    el(
      indices.length ? "button.phrase.dependent" : "button.phrase",
      { onclick: () => player.goTo(start) },
      el("bdi", {}, text),
      indices.length > 0 && el("sup", {}, indices.map((i) => i + 1).join(",")),
    ),
  );
  const list = el("ol");
  const heading = renderHeading(
    "Which line does the output depend on?",
    el(
      "small",
      {},
      "each line is hidden in turn; a bar is the probability that the marked phrase then loses",
    ),
  );
  const note =
    "This shows use, not truth: a model can rely on a line that does not answer the question.";
  return {
    node: el(
      "section.dependence",
      {},
      heading,
      el("p.answer-parts", {}, phrases),
      list,
      el("p.note", {}, note),
    ),
    show(_step, index) {
      const current = parts.findLastIndex(({ steps: [start] }) => start <= index);
      const shares = parts[current]?.shares ?? [];
      markCurrent(phrases, current);
      list.replaceChildren(
        ...lines.map((text, i) =>
          el(
            parts[current]?.lines.includes(i) ? "li.dependent" : "li",
            {},
            el("b", {}, i + 1),
            el("bdi", {}, text),
            renderBar(0, shares[i] ?? 0),
            el("span.value", {}, formatPercent(shares[i] ?? null)),
          ),
        ),
      );
    },
  };
}
