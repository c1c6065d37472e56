// Two models' outputs for one text, as sentences coloured by each word's origin.

import { requireValue } from "../arrays.ts";
import { el } from "../dom.ts";
import type { ModelOutput } from "../payload.ts";
import type { Player } from "../player/player.ts";
import type { Panel } from "./registry.ts";
import "./versus.css";

const LONG_TEXT_LENGTH = 90; // characters

function renderOutput({ model, trait, remark, phrases }: ModelOutput): HTMLElement {
  const spans = phrases.map(([text, kind]) => [
    text.startsWith(" ") && " ",
    el("bdi", { class: kind }, text.trimStart()),
  ]);
  return el(
    ".card",
    {},
    el("h2", { title: `Model: ${model}` }, trait),
    el("p.phrases", { dir: "auto" }, spans),
    el("p.note", {}, remark),
  );
}

export function createVersusPanel(player: Player): Panel {
  const outputs = requireValue(player.payload.details.versus, "versus");
  const isLong = outputs.some(
    ({ phrases }) => phrases.map(([text]) => text).join("").length > LONG_TEXT_LENGTH,
  );
  return {
    node: el(isLong ? "section.versus.long" : "section.versus", {}, outputs.map(renderOutput)),
  };
}
