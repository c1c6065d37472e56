// A Transformer's heads by copy or induction score, their ablation, and the occlusion control.

import { createRange, requireValue } from "../arrays.ts";
import { type Child, el, renderHeading } from "../dom.ts";
import { formatFixed } from "../format.ts";
import { queueScrollIntoView } from "../layout.ts";
import type { HeadScore, HeadsData } from "../payload.ts";
import { getEntry, renderEntry, renderTerm } from "../player/glossary.ts";
import type { Player } from "../player/player.ts";
import type { Panel } from "./registry.ts";

type Head = HeadScore["head"];

/** The user's choices in the panel, which outlive a payload. */
interface Settings {
  measure: "copy_score" | "induction_score";
  ablatesOnClick: boolean;
}

const DEFAULT_ABLATION_COUNT = 8;
const INDUCTION_REQUEST = { changes: { induction: true } };
const settingsByPlayer = new WeakMap<Player, Settings>();

const compareHeads = (a: Head, b: Head) => a[0] - b[0] || a[1] - b[1];
const createAblation = (heads: Head[]) => ({
  changes: { heads_off: heads.toSorted(compareHeads) },
});

const hasInductionScores = (player: Player) =>
  player.payload.details.heads?.heads[0]?.induction_score != null;

function getSettings(player: Player): Settings {
  // A lesson selects the induction score as its `part`.
  const measure = player.selectedPart === "induction_score" ? "induction_score" : "copy_score";
  const settings = settingsByPlayer.get(player) ?? { measure, ablatesOnClick: false };
  return hasInductionScores(player) ? settings : { ...settings, measure: "copy_score" };
}

function renderSettingButton(
  player: Player,
  label: string,
  change: Partial<Settings>,
): HTMLElement {
  const settings = getSettings(player);
  const changed = { ...settings, ...change };
  function onclick(): void {
    settingsByPlayer.set(player, changed);
    if (changed.measure === "induction_score" && !hasInductionScores(player))
      player.request(INDUCTION_REQUEST);
    else player.rebuild();
  }
  const isPressed =
    changed.measure === settings.measure && changed.ablatesOnClick === settings.ablatesOnClick;
  return el("button", { "aria-pressed": isPressed, "data-focus": label, onclick }, label);
}

function renderGrid(player: Player, { heads }: HeadsData): HTMLElement {
  const { payload } = player;
  const { measure, ablatesOnClick } = getSettings(player);
  function renderCell({ head, name, [measure]: score }: HeadScore): HTMLElement {
    const others = payload.what_if.heads_off.filter((other) => compareHeads(other, head) !== 0);
    const isOff = others.length < payload.what_if.heads_off.length;
    const description = `${name}: ${getEntry(payload, measure).name} ${formatFixed(score)}`;
    return el(
      isOff ? "button.head.off" : "button.head",
      {
        "--score": score,
        "--layer": head[0] + 2,
        "--head": head[1] + 2,
        "aria-label": isOff ? `${description}, turned off` : description,
        "aria-pressed": player.state.map === name,
        "data-focus": `head-${head.join("-")}`,
        onclick: () =>
          ablatesOnClick
            ? player.request(createAblation(isOff ? others : [...others, head]))
            : player.dispatch({ type: "selectMap", map: name }),
        tip: () => renderEntry(payload, measure, `${name}: ${score?.toFixed(3)}`),
      },
      formatFixed(score).replace(/^0/, ""),
    );
  }
  const listIndices = (axis: 0 | 1) =>
    createRange(0, 1 + Math.max(...heads.map(({ head }) => head[axis])));
  return el(
    ".grid",
    {},
    el("span.layer", {}, "head"),
    listIndices(1).map((i) => el("span.number", { "--layer": 1, "--head": i + 2 }, i + 1)),
    listIndices(0).map((i) =>
      el("span.layer", { "--layer": i + 2, "--head": 1 }, `layer ${i + 1}`),
    ),
    heads.map(renderCell),
  );
}

function renderLiveAblation(player: Player, { heads }: HeadsData): Child {
  const { measure } = getSettings(player);
  const ranked = heads
    .toSorted((a, b) => (b[measure] ?? 0) - (a[measure] ?? 0))
    .map(({ head }) => head);
  const max = Math.floor(ranked.length / 2);
  const value = Math.min(player.payload.what_if.heads_off.length || DEFAULT_ABLATION_COUNT, max);
  const input = el("input", { type: "number", min: 1, max, value, "aria-label": "How many heads" });
  const getCount = () => Math.max(1, Math.min(max, input.valueAsNumber || 1));
  const onclick = () => player.request(createAblation(ranked.slice(0, getCount())));
  const clickModes = el(
    ".toggle",
    {},
    renderSettingButton(player, "Shows it", { ablatesOnClick: false }),
    renderSettingButton(player, "Turns it off", { ablatesOnClick: true }),
  );
  return [
    el(".actions", {}, el("span.quiet", {}, "A click on a head"), clickModes),
    el("label", {}, el("b", {}, "What if the top "), input, el("b", {}, " heads were off?")),
    el("button.action", { "data-focus": "ablate", onclick }, "Turn them off"),
  ];
}

function renderRecordedAblations(player: Player, { recorded }: HeadsData): Child {
  const buttons = recorded
    .filter((heads) => player.canRequest(createAblation(heads)))
    .map((heads) =>
      el(
        "button.action",
        {
          "data-focus": `ablate-${heads.length}`,
          onclick: () => player.request(createAblation(heads)),
        },
        `Turn off the top ${heads.length}`,
      ),
    );
  return (
    buttons.length > 0 && [
      el("b", {}, "What if the top heads were off?"),
      el(".actions", {}, buttons),
    ]
  );
}

export function createHeadsPanel(player: Player): Panel {
  const { payload } = player;
  const data = requireValue(payload.details.heads, "heads");
  const { measure } = getSettings(player);
  const copyBasis = data.steps
    ? `over the ${data.steps} ${data.steps > 1 ? "steps that write" : "step that writes"} a token of the source`
    : "no step writes a token of the source";
  const heading = renderHeading(
    "Attention heads by ",
    renderTerm(payload, measure),
    el(
      "small",
      {},
      measure === "copy_score" ? copyBasis : "on repeated random tokens",
      "; click one to see it",
    ),
  );
  const measures =
    (hasInductionScores(player) || (payload.is_decoder_only && player.isLive)) &&
    el(
      ".toggle",
      {},
      renderSettingButton(player, "Copy score", { measure: "copy_score" }),
      renderSettingButton(player, "Induction score", { measure: "induction_score" }),
    );
  const ablation =
    data.can_turn_off && player.isLive
      ? renderLiveAblation(player, data)
      : renderRecordedAblations(player, data);
  const note =
    ablation &&
    el("p.note", {}, "A control run turns off as many of the heads with the lowest scores.");
  const grid = renderGrid(player, data);
  queueScrollIntoView(grid, grid.querySelector('[aria-pressed="true"]') ?? undefined);
  const body = el(".beside", {}, grid, el(".cutting", {}, measures, ablation, note));
  return { node: el("section.heads", {}, heading, body) };
}

export function createOcclusionPanel(player: Player): Panel | null {
  const isMeasured = player.payload.maps.includes("occlusion");
  const isShown = player.state.map === "occlusion";
  const request = { changes: { occlusion: true }, map: "occlusion" };
  if (!isMeasured && !player.canRequest(request)) return null;
  const onclick = () =>
    isMeasured
      ? player.dispatch({ type: "selectMap", map: isShown ? "attention" : "occlusion" })
      : player.request(request);
  return {
    node: el(
      "section.control.occlusion",
      {},
      renderHeading("Does the output depend on where it looks?"),
      el(
        "button.action",
        { "aria-pressed": isShown, "data-focus": "occlusion", onclick },
        isMeasured ? "Show occlusion" : "Measure by occlusion",
      ),
      el("p.note", {}, getEntry(player.payload, "occlusion").text),
    ),
  };
}
