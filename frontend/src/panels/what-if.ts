// The controls that request a what-if, and its result beside the original output.

import { requireValue } from "../arrays.ts";
import { el, renderHeading, renderWord } from "../dom.ts";
import { formatCount, formatNumber } from "../format.ts";
import type { DiffWord, LossSummary } from "../payload.ts";
import { renderTerm } from "../player/glossary.ts";
import { LONG_OUTPUT_STEP_COUNT, type Player } from "../player/player.ts";
import type { Panel } from "./registry.ts";

const BEAM_WIDTHS = [1, 2, 4, 8, 16];

/** Render a label and its words. `markTag` is the element that holds each marked word. */
export function renderWordLine(label: string, words: DiffWord[], markTag: "del" | "ins" | "mark") {
  const items = words.map(({ text, probability, marked }) =>
    el(
      `${marked ? markTag : "span"}.item`,
      {},
      renderWord(text),
      el("small", {}, formatNumber(probability)),
    ),
  );
  const isLong = words.length > LONG_OUTPUT_STEP_COUNT;
  return [el("b", {}, label), el(isLong ? ".items.long" : ".items", {}, items)];
}

/** A miss can lower the mean loss, so the mean is never displayed without the miss count. */
function formatLoss({ mean, misses }: LossSummary): string {
  const missText = misses ? `, with ${misses} ${misses > 1 ? "misses" : "miss"}` : "";
  return (mean === null ? "infinite" : formatNumber(mean)) + missText;
}

export function createChangesPanel(player: Player): Panel {
  const { phrases, original, changed, losses } = requireValue(
    player.payload.details.changes,
    "changes",
  );
  const isUnchanged = ![original, ...changed].some(({ words }) =>
    words.some(({ marked }) => marked),
  );
  const lossTexts = losses.map(formatLoss);
  const remarks = [
    isUnchanged
      ? "The words stay the same; under each is its probability."
      : "Under each word is its probability.",
    new Set(lossTexts).size === 2 && ` Loss on the reference: ${lossTexts.join(" → ")}.`,
  ];
  const reset = { changes: null };
  const changedLines = changed.map(({ label, words }) => renderWordLine(label, words, "ins"));
  const content = el(
    ".changes",
    { role: "status" },
    renderHeading(`What if ${phrases.join(", and ")}?`, el("small", {}, remarks)),
    player.payload.can_reset &&
      player.canRequest(reset) &&
      el("button.action", { onclick: () => player.request(reset) }, "Reset"),
    el(".lines", {}, renderWordLine(original.label, original.words, "del"), changedLines),
  );
  return { node: el("section", {}, player.dock.createSlot(content)) };
}

export function createWhyNotPanel(player: Player): Panel | null {
  const { unit, details } = player.payload;
  const { word, answers } = requireValue(details.why_not, "why_not");
  if (!player.isLive && !answers) return null;
  const input: HTMLInputElement = el("input", {
    value: word,
    readonly: player.isLive ? null : "",
    placeholder: `any ${unit}, then Enter`,
    "data-focus": "why-not",
    onchange: () => player.request({ changes: { watch: input.value.trim() } }),
  });
  const answer = el("p.answer", { "aria-live": "polite" });
  const label = el("label", {}, renderHeading(`Why not this ${unit}?`), input);
  return {
    node: el("section.control.why-not", {}, label, answer),
    show(_step, index) {
      answer.textContent = answers
        ? `Step ${index + 1}: ${answers[player.state.run]?.[index]}`
        : "";
    },
  };
}

export function createBeamPanel(player: Player): Panel | null {
  const { payload } = player;
  const widths = BEAM_WIDTHS.filter(
    (beam) => beam === payload.beam || player.canRequest({ changes: { beam } }),
  );
  if (widths.length < 2) return null;
  const buttons = widths.map((beam) =>
    el(
      "button",
      {
        "aria-pressed": payload.beam === beam,
        "data-focus": `beam-${beam}`,
        onclick: () => player.request({ changes: { beam } }),
      },
      beam === 1 ? "Greedy" : `Beam ${beam}`,
    ),
  );
  const heading = renderHeading("What if it used ", renderTerm(payload, "beam"), "?");
  return { node: el("section.control.beam", {}, heading, el(".toggle", {}, buttons)) };
}

export function createShrinkPanel(player: Player): Panel | null {
  const { payload } = player;
  const createRequest = (size: number) => ({
    changes: { vocab_size: size === payload.vocab_size ? null : size },
  });
  const sizes = requireValue(payload.details.shrink, "shrink").filter(
    (size) => size === payload.generator_size || player.canRequest(createRequest(size)),
  );
  if (sizes.length < 2) return null;
  const output = el("output");
  const getSize = () => sizes[slider.valueAsNumber] ?? 0;
  const updateOutput = () => {
    output.textContent = `${formatCount(getSize())} entries`;
  };
  const slider: HTMLInputElement = el("input", {
    type: "range",
    max: sizes.length - 1,
    value: sizes.indexOf(payload.generator_size ?? 0),
    "data-focus": "shrink",
    oninput: updateOutput,
    onchange: () => player.request(createRequest(getSize())),
  });
  updateOutput();
  const label = el("label", {}, renderHeading("What if the vocabulary were smaller?"), slider);
  const note =
    "A word that is taken out can only be copied. Where the generator wanted it, it says <unk>.";
  return { node: el("section.control.shrink", {}, label, output, el("p.note", {}, note)) };
}
