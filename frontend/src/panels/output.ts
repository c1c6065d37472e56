// The output tokens. Each has one bar and one number; its tooltip has the rest.

import { type Child, el, markCurrent, renderHeading, renderWord } from "../dom.ts";
import { formatFixed, formatPercent } from "../format.ts";
import { queueScrollIntoView } from "../layout.ts";
import type { PlayerPayload, StepPayload } from "../payload.ts";
import { renderEntry, renderTerm, renderValues } from "../player/glossary.ts";
import { LONG_OUTPUT_STEP_COUNT, type Player } from "../player/player.ts";
import type { RunName } from "../player/state.ts";
import type { Panel } from "./registry.ts";
import { hasTemporaryIds } from "./source.ts";
import { createStepper, renderNotices } from "./stepper.ts";

/** The glossary key of the quantity that is drawn under each token. */
type Measure = "copy_share" | "p_gen" | "reliance" | null;

function selectMeasure(payload: PlayerPayload, preferred: "share" | "p_gen"): Measure {
  if (!payload.has_pointer) return payload.has_reliance ? "reliance" : null;
  return preferred === "p_gen" || payload.attention_only ? "p_gen" : "copy_share";
}

function renderTooltip(payload: PlayerPayload, step: StepPayload, measure: Measure): Child[] {
  const renderLine = (key: string) => el("span.values", {}, renderValues(payload, key, step));
  if (payload.attention_only)
    return renderEntry(payload, "p_gen", renderValues(payload, "p_gen", step));
  const key = measure ?? "mixture";
  return [
    renderEntry(payload, key, renderValues(payload, key, step)),
    measure && renderLine("mixture"),
    measure === "copy_share" && renderLine("p_gen"),
  ];
}

function renderToken(
  player: Player,
  step: StepPayload,
  index: number,
  measure: Measure,
  isTall: boolean,
) {
  const { payload } = player;
  // Without a measurement, the origin of a Transformer's token is unknown, and its bar is grey.
  const unmeasuredShare = payload.only_softmax ? null : step.copy_share;
  const shares = { copy_share: step.copy_share, p_gen: step.p_copy, reliance: step.reliance };
  const share = measure ? shares[measure] : unmeasuredShare;
  const showsId = payload.has_pieces || (step.unknown && hasTemporaryIds(payload));
  const hasBar = !isTall && (measure || !payload.attention_only);
  return el(
    step.miss ? "button.written.missed" : "button.written",
    {
      onclick: () => player.goTo(index),
      tip: () => renderTooltip(payload, step, measure),
      "data-attached": step.space_before ? null : "",
      "--digits": payload.has_pieces ? String(step.id).length : null,
    },
    isTall && el("span.column", { "--p-gen": step.p_gen }),
    el(
      "span.token",
      {},
      showsId && el("span.id", {}, step.id),
      " ",
      renderWord(step.piece ?? step.text, step.unknown),
    ),
    hasBar && el("span.shares", { "--copied": share ?? 0, "--known": share === null ? 0 : 1 }),
    " ",
    measure && measure !== "p_gen" && el("span.copy-share", {}, formatPercent(share)),
    measure === "p_gen" && el("span.p-gen", {}, formatFixed(step.p_gen)),
  );
}

function renderRunToggle(player: Player): Child {
  const { payload } = player;
  const renderButton = (run: RunName, label: string) =>
    el(
      "button",
      {
        "data-focus": run,
        "aria-pressed": player.state.run === run,
        onclick: () => player.goTo(player.state.step, run),
        tip: run === "fed" ? () => renderEntry(payload, "fed") : null,
      },
      label,
    );
  return (
    payload.runs.fed &&
    !payload.only_fed &&
    el(".toggle", {}, renderButton("free", "Running free"), renderButton("fed", "Teacher forcing"))
  );
}

/** Explain the special tokens that the output contains. */
function renderLegend({ payload, run }: Player): Child {
  const unknown = run.steps.find(
    (step) => step.id !== null && step.id === payload.unk_id && !step.miss,
  );
  const end = run.steps.find((step) => step.id !== null && step.id === payload.eos_id);
  return el(
    "span.legend",
    {},
    unknown && `${unknown.text} stands for any ${payload.unit} outside the vocabulary. `,
    end && `${end.text} ends the output. `,
    !payload.has_pointer &&
      payload.has_reliance &&
      "Orange is reliance on the source: a measurement, not a switch.",
  );
}

export function createOutputPanel(player: Player, preferredMeasure: "share" | "p_gen"): Panel {
  const { payload, run } = player;
  const measure = selectMeasure(payload, preferredMeasure);
  const isTall = preferredMeasure === "p_gen" && measure === "p_gen";
  const isLong = run.steps.length > LONG_OUTPUT_STEP_COUNT;
  const tokens = run.steps.map((step, index) => renderToken(player, step, index, measure, isTall));
  // An accessible name must contain the visible text, in order, for speech input to find a button.
  const visibleTexts = tokens.map((token) =>
    [...token.querySelectorAll(isLong ? ".word" : ".id, .word, .copy-share, .p-gen")]
      .map((part) => part.textContent)
      .join(" "),
  );
  const box = el(".words", {}, tokens, renderLegend(player));
  const stepper = createStepper(player);
  const rowNames = el(
    ".row-names",
    {},
    isTall && el(".scale", {}, el("span", {}, "p_gen 1"), el("span", {}, "0")),
    renderHeading(player.state.run === "fed" ? "Reference" : "Output"),
    measure && renderTerm(payload, measure),
  );
  return {
    node: el(
      `section.output${isTall ? ".tall" : ""}${isLong ? ".long" : ""}`,
      {},
      rowNames,
      box,
      el(".controls", {}, renderRunToggle(player), stepper.node),
      renderNotices(player),
    ),
    show(_step, index) {
      markCurrent(tokens, index);
      for (const [i, token] of tokens.entries()) {
        const text = player.state.isConcealed && i === index ? "hidden" : visibleTexts[i];
        const label = `Step ${i + 1}: ${text}`;
        if (token.ariaLabel !== label) token.ariaLabel = label;
      }
      queueScrollIntoView(box, tokens[index]);
      stepper.update();
    },
  };
}
