// The step's formulas with their values. Each unfolds to the code that implements it.

import { el, flattenChildren, renderHeading } from "../dom.ts";
import { getEntry, renderEntry, renderEquations, renderValues } from "../player/glossary.ts";
import type { Player } from "../player/player.ts";
import type { Panel } from "./registry.ts";

const FORMULA_KEYS = [
  "attention",
  "generator",
  "p_gen",
  "mixture",
  "copy_share",
  "loss",
  "coverage",
];
const POINTER_KEYS = ["p_gen", "copy_share"];

// MathML is slow to lay out, and the user may have unfolded a formula, so a new text reuses a panel.
const panelCache = new WeakMap<Player, Map<string, Panel>>();

function getOrCreatePanel(player: Player, keys: string[], create: () => Panel): Panel {
  const panels = panelCache.get(player) ?? new Map<string, Panel>();
  const content = JSON.stringify(keys.map((key) => player.payload.glossary[key]));
  const panel = panels.get(content) ?? create();
  panelCache.set(player, panels.set(content, panel));
  return panel;
}

function createFormulaRow(player: Player, key: string): Required<Pick<Panel, "node" | "show">> {
  const entry = getEntry(player.payload, key);
  const values = el("span.values");
  const name = el(
    "b",
    { tip: () => renderEntry(player.payload, key) },
    entry.name,
    entry.variant && el("small", {}, entry.variant),
  );
  return {
    node: el(
      "details",
      {},
      el("summary", {}, name, renderEquations(entry), values),
      el("p.note", {}, entry.text, entry.code && ` In ptrgen/${entry.code.split(":")[0]}:`),
      entry.source && el("pre", { tabindex: 0 }, entry.source),
    ),
    show: (step) =>
      values.replaceChildren(...flattenChildren(renderValues(player.payload, key, step))),
  };
}

export const createFormulaPanel = (player: Player, key: string) =>
  getOrCreatePanel(player, [key], () => {
    const row = createFormulaRow(player, key);
    return { node: el("section.formulas.single", {}, row.node), show: row.show };
  });

/** Create all formulas. They start folded on a page, and unfolded in a lesson that asks for them. */
export function createAllFormulasPanel(player: Player): Panel {
  const { has_pointer: hasPointer, only_softmax: isTransformer } = player.payload;
  const keys = FORMULA_KEYS.filter(
    (key) => (hasPointer || !POINTER_KEYS.includes(key)) && !(isTransformer && key === "coverage"),
  );
  return getOrCreatePanel(player, keys, () => {
    const rows = keys.map((key) => createFormulaRow(player, key));
    const heading = renderHeading(
      "This step in formulas",
      el("small", {}, "numbered as in the paper; open one to read its code"),
    );
    const fold = el(
      "details.fold",
      { open: player.options.isMain ? null : "" },
      el("summary", {}, heading),
      el(
        ".formulas",
        {},
        rows.map(({ node }) => node),
      ),
    );
    return {
      node: el("section", {}, fold),
      show(step, index) {
        for (const row of rows) row.show(step, index);
      },
    };
  });
}
