// One step's attention by position and by word, and the coverage that it adds to.

import { requireValue } from "../arrays.ts";
import {
  type Child,
  el,
  markCurrent,
  renderHeading,
  renderWord,
  setRoundedVariable,
  type TooltipContent,
} from "../dom.ts";
import { formatFixed, formatMapName, formatNumber, formatPrecise } from "../format.ts";
import { queueScrollIntoView } from "../layout.ts";
import { createStepTooltip, renderEntry, renderTerm } from "../player/glossary.ts";
import type { Player } from "../player/player.ts";
import type { Panel } from "./registry.ts";

const FOCUS_ROW_COUNT = 5;
const MAX_SUM_TERMS = 12;
const MANY_POSITIONS = 30;

function describePointerUse({ payload, state }: Player): string {
  if (!payload.has_pointer) return "this model has no pointer to use it";
  const pointerMap = payload.maps.includes("copy_attention") ? "copy_attention" : "attention";
  return state.map === pointerMap
    ? "the pointer copies by these sums"
    : `the pointer copies by ${formatMapName(pointerMap)}, not by this map`;
}

export function createFocusPanel(player: Player): Panel {
  const { payload } = player;
  const { source } = payload;
  const positionGroups = source.map((_, i) => [i]);
  const wordGroups = [...Map.groupBy(source.keys(), (i) => source[i]?.token).values()];
  const showsWords = wordGroups.length < source.length && !payload.only_softmax;
  const [positionList, wordList] = [el("ol"), el("ol")];
  const renderCard = (name: string, title: Child, note: string, list: HTMLElement) =>
    el(`.card.${name}`, {}, el("h3", {}, title, el("small", {}, note)), list);
  return {
    node: el(
      "section.focus",
      {},
      renderCard(
        "by-position",
        renderTerm(payload, "attention", "By position"),
        "one weight for each position",
        positionList,
      ),
      showsWords &&
        renderCard(
          "by-word",
          renderTerm(payload, "pointer", `Summed by ${payload.unit}`),
          describePointerUse(player),
          wordList,
        ),
    ),
    show(step) {
      const weights = player.getWeights(step);
      const getWeight = (position: number) => weights[position] ?? 0;
      const sumWeights = (group: number[]) => group.reduce((sum, i) => sum + getWeight(i), 0);
      const selectTop = (groups: number[][]) =>
        groups.toSorted((a, b) => sumWeights(b) - sumWeights(a)).slice(0, FOCUS_ROW_COUNT);

      function renderRow(group: number[], label: string, tip: TooltipContent): HTMLElement {
        const token = requireValue(source[group[0] ?? 0], "source token");
        const isHidden = group.every((i) => payload.what_if.hide.includes(i));
        return el(
          "li",
          { tip },
          el("span.name", {}, renderWord(token.text, token.unknown), el("small", {}, label)),
          el(
            "span.bar",
            {},
            group.map((i) => el("span.copied", { "--size": getWeight(i) })),
          ),
          el("span.value", {}, isHidden ? "hidden" : formatNumber(sumWeights(group))),
        );
      }
      const renderPositionRow = ([position = 0]: number[]) =>
        renderRow(
          [position],
          source[position]?.role === "text" ? `at ${position + 1}` : (source[position]?.role ?? ""),
          createStepTooltip(payload, "attention", step, { position, map: player.state.map }),
        );
      function renderWordRow(group: number[]): HTMLElement {
        const terms = group.slice(0, MAX_SUM_TERMS).map((i) => formatPrecise(getWeight(i)));
        if (group.length > MAX_SUM_TERMS) terms.push("…");
        const equation = `${terms.join(" + ")} = ${formatPrecise(sumWeights(group))}`;
        return renderRow(group, `×${group.length}`, () =>
          renderEntry(payload, "pointer", equation),
        );
      }

      positionList.replaceChildren(...selectTop(positionGroups).map(renderPositionRow));
      if (showsWords) wordList.replaceChildren(...selectTop(wordGroups).map(renderWordRow));
    },
  };
}

function describeCoverageUse(hasCoverage: boolean | null): string {
  if (hasCoverage === null) return "The recording does not say whether the model saw its coverage.";
  return hasCoverage
    ? "This model sees its coverage when it attends."
    : "This model has no coverage: these sums are measured here, but it never sees them.";
}

export function createCoveragePanel(player: Player): Panel {
  const { payload } = player;
  const coverage = requireValue(payload.details.coverage?.[player.state.run], "coverage");
  const getAttention = (position: number) => player.step.maps.attention?.[position] ?? 0;
  const getCoverage = (position: number) => coverage[player.state.step]?.[position] ?? 0;
  const columns = payload.source.map((token, i) => {
    function renderTooltip(): Child[] {
      const values = [getAttention(i), getCoverage(i)];
      const equation = `min(${values.map(formatPrecise).join(", ")}) = ${formatPrecise(Math.min(...values))}`;
      return renderEntry(payload, "coverage", `${token.text}: ${equation}`);
    }
    const stack = el(".stack", {}, el("span.before"), el("span.now"), el("span.overlap"));
    return el(".position", { tip: renderTooltip }, stack, renderWord(token.text));
  });
  const total = el("b.total", { tip: () => createStepTooltip(payload, "coverage", player.step)() });
  const renderKey = (name: string, ...text: Child[]) =>
    el("span.key", {}, el(`span.${name}`), text);
  const legend = el(
    "small",
    {},
    renderKey("before", "all earlier steps"),
    renderKey("now", "this step"),
    renderKey("overlap", "their overlap, the coverage loss: ", total),
    "over all steps: ",
    el("b", {}, formatFixed(player.run.overlap)),
  );
  const box = el(
    columns.length > MANY_POSITIONS ? ".positions.many" : ".positions",
    { "--tallest": Math.max(1, ...(coverage.at(-1) ?? [])), tabindex: 0 },
    columns,
  );
  return {
    node: el(
      "section.coverage",
      {},
      renderHeading(renderTerm(payload, "coverage", "Coverage"), legend),
      box,
      el("p.note", {}, describeCoverageUse(payload.has_coverage)),
    ),
    show(step) {
      for (const [i, column] of columns.entries()) {
        setRoundedVariable(column, "--before", getCoverage(i));
        setRoundedVariable(column, "--now", getAttention(i));
      }
      const peak = step.peaks.attention ?? 0;
      markCurrent(columns, peak);
      queueScrollIntoView(box, columns[peak]);
      total.textContent = formatNumber(step.coverage_loss);
    },
  };
}
