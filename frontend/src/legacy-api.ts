// The names that the scripts in legacy/ use. build.ts adds them to each script's imports.

import * as arrays from "./arrays.ts";
import * as dom from "./dom.ts";
import * as format from "./format.ts";
import * as layout from "./layout.ts";
import * as source from "./panels/source.ts";
import * as whatIf from "./panels/what-if.ts";
import type { Candidate, PlayerPayload, StepPayload } from "./payload.ts";
import * as glossary from "./player/glossary.ts";

export const range = arrays.createRange;
export const el = dom.el;
export const svg = dom.svg;
export const markup = dom.parseMarkup;
export const redraw = dom.replaceKeepingFocus;
export const shrinkToFit = dom.shrinkToFit;
export const word = dom.renderWord;
export const bar = dom.renderBar;
export const heading = dom.renderHeading;
export const markCurrent = dom.markCurrent;
export const isPhone = dom.isPhone;
export const minus = format.typesetMinus;
export const fixed = format.formatFixed;
export const percent = format.formatPercent;
export const chance = format.formatNumber;
export const exact = format.formatPrecise;
export const afterLayout = layout.queueLayoutRead;
export const reveal = layout.queueScrollIntoView;
export const card = glossary.renderEntry;
export const term = glossary.renderTerm;
export const mapTerm = glossary.renderMapTerm;
export const idText = glossary.describeTokenId;
export const asProse = source.renderProse;
export const wordLine = whatIf.renderWordLine;
export const FILLED = {
  loss: (view: PlayerPayload, step: StepPayload) => glossary.renderValues(view, "loss", step),
};
export const tip = (
  view: PlayerPayload,
  key: string,
  step: StepPayload,
  target?: Candidate | number,
  map?: string,
) =>
  glossary.createStepTooltip(
    view,
    key,
    step,
    typeof target === "number" ? { position: target, map } : { candidate: target },
  );
