// A Transformer's next-token distribution. Only the written token has a measured reliance.

import { el, renderBar, renderWord } from "../dom.ts";
import { formatNumber } from "../format.ts";
import type { Candidate, StepPayload } from "../payload.ts";
import { createStepTooltip, renderTerm } from "../player/glossary.ts";
import type { Player } from "../player/player.ts";
import type { Panel } from "./registry.ts";

export function createSoftmaxPanel(player: Player): Panel {
  const { payload, run } = player;
  const canChoose = player.isLive && player.state.run === "free";
  const list = el("ol");
  const explanation = el("p.why", { "aria-live": "polite" });

  function renderRow(step: StepPayload, index: number, candidate: Candidate): HTMLElement {
    const { id, text, probability, blocked } = candidate;
    const isChosen = id === step.id;
    const reliance = isChosen ? step.reliance : null;
    const isOffered = canChoose && !isChosen;
    const start = [...run.steps.slice(0, index), candidate].map(({ token }) => token);
    const word = renderWord(text);
    const row = el(
      "li",
      {
        tip: createStepTooltip(payload, "mixture", step, { candidate }),
        onclick: isOffered ? () => player.request({ changes: { start } }) : null,
      },
      el(
        "span.name",
        {},
        isOffered ? el("button", { "aria-label": `Write ${text} instead` }, word) : word,
      ),
      renderBar(probability * (1 - (reliance ?? 0)), probability * (reliance ?? 0)),
      blocked && el("small.block", {}, "blocked"),
      el("span.value", {}, formatNumber(probability)),
    );
    const flags = { chosen: isChosen, offered: isOffered, blocked, unmeasured: reliance === null };
    for (const [name, isSet] of Object.entries(flags)) row.classList.toggle(name, Boolean(isSet));
    return row;
  }

  const title = el(
    "h3",
    {},
    renderTerm(payload, "mixture", `Next ${payload.unit}`),
    el(
      "small",
      {},
      "from one softmax, with no switch and no pointer",
      canChoose && !player.state.revealMode && "; click another to continue from it",
    ),
  );
  return {
    node: el("section.flow.alone", {}, el(".card.final", {}, title, list, explanation)),
    show(step, index) {
      const candidates = step.final.flatMap((i) => step.candidates[i] ?? []);
      list.replaceChildren(...candidates.map((candidate) => renderRow(step, index, candidate)));
      explanation.textContent = step.why;
    },
  };
}
