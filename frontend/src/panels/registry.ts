// The renderer of each panel. Python's `viz/player/panels.py` decides which panels a payload has.

import { originsPanel } from "#legacy/articles.js";
import { circuitPanel } from "#legacy/circuit.js";
import { costsPanel, departurePanel, totalsPanel } from "#legacy/costs.js";
import { dragPanel } from "#legacy/drag.js";
import { flowPanel } from "#legacy/flow.js";
import { heatmapPanel } from "#legacy/heatmap.js";
import { journeyPanel } from "#legacy/journey.js";
import { lossPanel, vocabularyPanel } from "#legacy/tables.js";
import { el } from "../dom.ts";
import type { PanelName, StepPayload } from "../payload.ts";
import type { Player } from "../player/player.ts";
import { createCoveragePanel, createFocusPanel } from "./attention.ts";
import { createDependencePanel } from "./dependence.ts";
import { createAllFormulasPanel, createFormulaPanel } from "./formulas.ts";
import { createHeadsPanel, createOcclusionPanel } from "./heads.ts";
import { adaptLegacyPanel } from "./legacy.ts";
import { createNetworkPanel } from "./network.ts";
import { createOutputPanel } from "./output.ts";
import { createRibbonsPanel } from "./ribbons.ts";
import { createSoftmaxPanel } from "./softmax.ts";
import { createMapsPanel, createSourcePanel } from "./source.ts";
import { createVersusPanel } from "./versus.ts";
import {
  createBeamPanel,
  createChangesPanel,
  createShrinkPanel,
  createWhyNotPanel,
} from "./what-if.ts";

/** A panel is built for one run and one map. */
export interface Panel {
  node: HTMLElement;
  /** Update the panel for `step`. It is also called after a resize. */
  show?(step: StepPayload, index: number): void;
  /** Repaint a canvas in the current theme. */
  paint?(): void;
}

/** Returns null if the host cannot serve the panel's controls. */
export type PanelFactory = (player: Player) => Panel | null;

const PANEL_FACTORIES: Record<PanelName, PanelFactory> = {
  maps: createMapsPanel,
  source: (player) => createSourcePanel(player, "step"),
  source_to_hide: (player) => createSourcePanel(player, "hide"),
  source_to_forget: (player) => createSourcePanel(player, "forget"),
  ribbons: createRibbonsPanel,
  output: (player) => createOutputPanel(player, "share"),
  gates: (player) => createOutputPanel(player, "p_gen"),
  focus: createFocusPanel,
  coverage: createCoveragePanel,
  heads: createHeadsPanel,
  occlusion: createOcclusionPanel,
  network: createNetworkPanel,
  versus: createVersusPanel,
  changes: createChangesPanel,
  why_not: createWhyNotPanel,
  beam: createBeamPanel,
  shrink: createShrinkPanel,
  formulas: createAllFormulasPanel,
  attention_formula: (player) => createFormulaPanel(player, "attention"),
  generator_formula: (player) => createFormulaPanel(player, "generator"),
  p_gen_formula: (player) => createFormulaPanel(player, "p_gen"),
  mixture_formula: (player) => createFormulaPanel(player, "mixture"),
  copy_share_formula: (player) => createFormulaPanel(player, "copy_share"),
  loss_formula: (player) => createFormulaPanel(player, "loss"),
  coverage_formula: (player) => createFormulaPanel(player, "coverage"),
  dependence: createDependencePanel,
  flow: (player) =>
    (player.payload.only_softmax ? createSoftmaxPanel : adaptLegacyPanel(flowPanel))(player),
  origins: adaptLegacyPanel(originsPanel),
  heatmap: adaptLegacyPanel(heatmapPanel),
  vocabulary: adaptLegacyPanel(vocabularyPanel),
  journey: adaptLegacyPanel(journeyPanel),
  circuit: adaptLegacyPanel(circuitPanel),
  drag: adaptLegacyPanel(dragPanel),
  loss: adaptLegacyPanel(lossPanel),
  costs: adaptLegacyPanel(costsPanel),
  totals: adaptLegacyPanel(totalsPanel),
  departure: adaptLegacyPanel(departurePanel),
};

const createMessagePanel = (name: string, message: string): Panel => ({
  node: el(`section.${name}`, {}, el("p.empty", {}, message)),
});

export function createPanels(player: Player): Panel[] {
  const { panels: names, reasons, lacking } = player.payload;
  const panels = names.flatMap((name) =>
    reasons[name]
      ? createMessagePanel(name, reasons[name])
      : (PANEL_FACTORIES[name as PanelName](player) ?? []),
  );
  if (!lacking.length) return panels;
  const list = new Intl.ListFormat("en-GB").format(lacking);
  const message = `This recording cannot show ${list}: that needs the model.`;
  return [...panels, createMessagePanel("lacking", message)];
}
