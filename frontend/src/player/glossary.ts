// Glossary entries as tooltips, with one step's values substituted into their formulas.

import { requireValue } from "../arrays.ts";
import { type Child, el, parseMarkup } from "../dom.ts";
import {
  formatFixed,
  formatMapName,
  formatPercent,
  formatPrecise,
  typesetMinus,
} from "../format.ts";
import type { Candidate, GlossaryEntry, PlayerPayload, StepPayload } from "../payload.ts";

export const getEntry = (payload: PlayerPayload, key: string) =>
  requireValue(payload.glossary[key], `glossary entry ${key}`);

function formatSum(values: number[]): string {
  const formatTerm = (value: number, i: number) =>
    i === 0
      ? typesetMinus(value.toFixed(3))
      : `${value < 0 ? "−" : "+"} ${Math.abs(value).toFixed(3)}`;
  return values.map(formatTerm).join(" ");
}

const formatVector = (name: string, components: number[] = []) =>
  components.length ? `${name} = [${components.slice(0, 4).map(formatFixed).join(", ")}, …]` : "";

const getScoredText = (word: StepPayload | Candidate) =>
  "miss" in word && word.miss ? "<unk>" : word.text;

/** The candidate or source position that a formula is about. It defaults to the step's own. */
export interface FormulaTarget {
  candidate?: Candidate;
  position?: number;
  map?: string;
}

function renderSwitchValues(payload: PlayerPayload, step: StepPayload): string {
  if (step.p_gen === null) return "This model has no switch: it always generates.";
  if (payload.attention_only) return `p_gen = ${formatPrecise(step.p_gen)}, as recorded`;
  const predicted =
    `sigmoid(${formatSum(Object.values(step.switch_terms))}) = ` +
    `sigmoid(${formatPrecise(step.switch_logit)}) = ${formatPrecise(step.own_p_gen)}`;
  return step.switch_was_set
    ? `${predicted}, but set to ${formatPrecise(step.p_gen)}`
    : `p_gen = ${predicted}`;
}

function renderMixtureValues(step: StepPayload, word: StepPayload | Candidate): Child {
  const name = getScoredText(word);
  const blocked = "blocked" in word && word.blocked ? `, but ${word.blocked} blocks it` : "";
  const result = ` = ${formatPrecise(word.probability)}${blocked}`;
  if (step.p_gen === null) return `P(${name}) = P_vocab(${name})${result}`;
  return [
    `P(${name}) = `,
    el("span.generate", {}, `${formatPrecise(step.p_gen)} × ${formatPrecise(word.p_vocab)}`),
    " + ",
    el("span.copy", {}, `${formatPrecise(step.p_copy)} × ${formatPrecise(word.p_pointer)}`),
    result,
  ];
}

/** Return the formula of the glossary entry `key`, with the values of `step`. */
export function renderValues(
  payload: PlayerPayload,
  key: string,
  step: StepPayload,
  { candidate, position = step.peaks.attention ?? 0, map = "attention" }: FormulaTarget = {},
): Child {
  const word = candidate ?? step;
  const token = payload.source[position];
  switch (key) {
    case "encoder":
      return formatVector(`h of “${token?.text}”`, token?.state);
    case "state":
      return formatVector("s", step.state);
    case "context":
      return formatVector("c", step.context);
    case "attention": {
      const name = map === "attention" ? "a" : formatMapName(map);
      const weight = step.maps[map]?.[position] ?? 0;
      const isHidden = payload.what_if.hide.includes(position);
      // A sparse map omits its small weights, and rounds the others to three decimals.
      const sparseText = weight ? weight.toFixed(3) : "too small to be stored";
      const text = map in step.sparse && !isHidden ? sparseText : formatPrecise(weight);
      const location = token?.role === "output" ? "" : `, position ${position + 1}`;
      return `${name}(${token?.text}${location}) = ${text}${isHidden ? " (hidden)" : ""}`;
    }
    case "p_gen":
      return renderSwitchValues(payload, step);
    case "mixture":
      return renderMixtureValues(step, word);
    case "copy_share":
      return step.copy_share === null
        ? `${step.text} has probability 0, so it has no shares.`
        : `${formatPrecise(step.copied)} ÷ ${formatPrecise(step.probability)} = ${formatPercent(step.copy_share)}`;
    case "reliance":
      return `reliance of ${step.text} = ${formatPrecise(step.reliance)}`;
    case "loss": {
      const loss = step.loss === null ? "infinite: it is impossible" : formatPrecise(step.loss);
      return `−log P(${getScoredText(step)}) = −log ${formatPrecise(step.probability)} = ${loss}`;
    }
    case "coverage":
      return [
        `overlap with the steps before = ${formatPrecise(step.coverage_loss)}`,
        payload.has_coverage === false && " (measured only: this model has no coverage)",
      ];
    case "push":
      return `(1 − ${formatPrecise(step.copy_share)}) − ${formatPrecise(step.p_gen)} = ${formatPrecise(step.switch_push)}`;
    case "generator":
      return `P_vocab(${getScoredText(word)}) = ${formatPrecise(word.p_vocab)}`;
    case "pointer":
      return `attention on ${word.text} = ${formatPrecise(word.p_pointer)}`;
    default:
      throw new Error(`The glossary entry ${key} has no formula.`);
  }
}

/** Render an entry's equations, each followed by its number in the paper. */
export const renderEquations = ({ equations }: GlossaryEntry) =>
  equations.length > 0 &&
  el(
    "span.equations",
    {},
    equations.map(([mathml, number]) => [
      parseMarkup(mathml),
      number && el("small", {}, `(${number})`),
    ]),
  );

/** Render the glossary entry `key` as a tooltip's content. */
export function renderEntry(payload: PlayerPayload, key: string, values?: Child): Child[] {
  const entry = getEntry(payload, key);
  return [
    el("strong", {}, entry.name),
    renderEquations(entry),
    values && el("span.values", {}, values),
    el("p", {}, entry.text),
  ];
}

export const createStepTooltip =
  (payload: PlayerPayload, key: string, step: StepPayload, target: FormulaTarget = {}) =>
  () =>
    renderEntry(
      payload,
      target.map === "occlusion" ? "occlusion" : key,
      renderValues(payload, key, step, target),
    );

/** Render a term whose tooltip is the glossary entry `key`. */
export const renderTerm = (
  payload: PlayerPayload,
  key: string,
  text = getEntry(payload, key).name,
) => el("span.term", { tabindex: 0, tip: () => renderEntry(payload, key) }, text);

export const renderMapTerm = (payload: PlayerPayload, name: string) =>
  renderTerm(payload, name === "occlusion" ? name : "attention", formatMapName(name));

export function describeTokenId(payload: PlayerPayload, id: number | null): string {
  const { vocab_size: vocabSize } = payload;
  if (id === null || vocabSize === null) return "";
  if (id < vocabSize) return `id ${id}, in the vocabulary`;
  const input = `read as <unk> (${payload.unk_id})`;
  return payload.has_pointer
    ? `temporary id ${vocabSize} + ${id - vocabSize} = ${id}, ${input}`
    : input;
}
