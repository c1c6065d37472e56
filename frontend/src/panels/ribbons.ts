// One step as a large picture: the vocabulary and the source, the switch, and the next word.

import { requireValue } from "../arrays.ts";
import { el, markCurrent, renderBar, renderWord, setRoundedVariable, svg } from "../dom.ts";
import { formatComplements, formatCount, formatProbability } from "../format.ts";
import { queueLayoutRead, queueScrollIntoView } from "../layout.ts";
import type { Candidate, StepPayload } from "../payload.ts";
import { createStepTooltip } from "../player/glossary.ts";
import type { Player } from "../player/player.ts";
import type { Panel } from "./registry.ts";
import { computeRibbons, type Edge, type Flow, formatRibbonPath } from "./ribbon-geometry.ts";
import { LONG_SOURCE_TOKEN_COUNT, renderProse } from "./source.ts";
import { createStepper, renderNotices } from "./stepper.ts";
import "./ribbons.css";

const MIN_RIBBON_WEIGHT = 0.004;
const ALTERNATIVE_COUNT = 2;
const MAX_PREFIX_STEPS = 16;

const getCandidates = (step: StepPayload, indices: number[]) =>
  indices.flatMap((i) => step.candidates[i] ?? []);

/** Return the generator's best words, and `chosen` if it has it. The last is nearest the switch. */
function selectGeneratorWords(step: StepPayload, chosen: Candidate): Candidate[] {
  const best = getCandidates(step, step.generator);
  const words = chosen.p_vocab > 0 ? [...new Set([chosen, ...best])] : best;
  return words.slice(0, best.length).reverse();
}

function renderPrefix(steps: StepPayload[]) {
  return steps
    .slice(-MAX_PREFIX_STEPS)
    .map((step) =>
      el(
        "span.past",
        { "data-attached": step.space_before ? null : "" },
        renderWord(step.piece ?? step.text),
        el("span.shares", { "--copied": step.copy_share ?? 0, "--known": 1 }),
      ),
    );
}

export function createRibbonsPanel(player: Player): Panel {
  const { payload, run } = player;
  const captions = requireValue(payload.details.ribbons?.[player.state.run], "ribbons");
  const pointerMap = payload.maps.includes("copy_attention") ? "copy_attention" : "attention";
  const tokens = payload.source.map(({ text, unknown }, position) =>
    el(
      payload.what_if.hide.includes(position) ? "span.origin.hidden" : "span.origin",
      {
        tip: () =>
          createStepTooltip(payload, "attention", player.step, { position, map: pointerMap })(),
      },
      renderWord(text, unknown),
    ),
  );
  const isLong = tokens.length > LONG_SOURCE_TOKEN_COUNT;
  const sourceBox = el(
    isLong ? ".origins-list.long" : ".origins-list",
    { tabindex: isLong ? 0 : null, onscroll: () => drawRibbons(false) },
    renderProse(payload, tokens),
  );
  const vocabularyBox = el(".origins-list");
  const vocabularyRest = el("span.origin.rest", { "aria-hidden": true }, "…");
  const switchTooltip = () => createStepTooltip(payload, "p_gen", player.step)();
  const gate = el(
    ".lever-bar",
    { tip: switchTooltip },
    el("span.generated"),
    el("span.copied"),
    el("span.knob"),
  );
  const [generateShare, copyShare] = [el("b"), el("b")];
  const [prefix, next, alternatives] = [el(".prefix"), el(".next"), el(".alternatives")];
  const caption = el("p.caption");
  const drawing = svg("svg.strands", { "aria-hidden": true });
  const stepper = payload.panels.some((name) => ["output", "gates"].includes(name))
    ? null
    : createStepper(player);
  const hasUnknownTokens = payload.source.some((token) => token.unknown);

  const figure = el(
    ".figure",
    {},
    drawing,
    el(
      ".pool.from-vocabulary",
      {},
      el(
        "h2.generate",
        {},
        "Vocabulary",
        el("small", {}, `${formatCount(payload.generator_size)} ${payload.unit}s`),
      ),
      vocabularyBox,
    ),
    el(
      ".pool.from-source",
      {},
      el(
        "h2.copy",
        {},
        "Text",
        hasUnknownTokens && el("small", {}, `outlined ${payload.unit}s are not in the vocabulary`),
      ),
      sourceBox,
    ),
    el(
      ".switch-row",
      {},
      el("p.share.generate", {}, el("span", {}, "generate "), generateShare),
      el(
        ".lever",
        {},
        gate,
        el("span.lever-name", {}, payload.has_pointer ? "switch" : "no switch"),
      ),
      el(
        "p.share.copy",
        {},
        payload.has_pointer ? [copyShare, el("span", {}, " copy")] : "no pointer",
      ),
    ),
    prefix,
    next,
    alternatives,
  );

  const generatorNodes = new Map<Candidate, HTMLElement>();
  const targetNodes = new Map<number, HTMLElement>();
  let renderedStep: StepPayload | undefined;

  function drawRibbons(isAnimated: boolean): void {
    const { step } = player;
    const frame = figure.getBoundingClientRect();
    if (!frame.width) return;
    const measureEdge = (node: Element, side: "top" | "bottom"): Edge => {
      const box = node.getBoundingClientRect();
      return { x: box.left - frame.left, y: box[side] - frame.top, width: box.width };
    };
    /** Return the bottom edge of `node`, or null if `container` has clipped it. */
    const measureOrigin = (node: Element, container: Element) => {
      const edge = measureEdge(node, "bottom");
      const { top, bottom } = container.getBoundingClientRect();
      const y = edge.y + frame.top;
      return edge.width > 0 && y > top && y <= bottom + 2 ? edge : null;
    };

    const flows: Flow[] = [...generatorNodes].map(([{ id, p_vocab: weight }, node]) => ({
      channel: "generated",
      id,
      weight,
      origin: measureOrigin(node, vocabularyBox),
    }));
    const restWeight = Math.max(0, 1 - flows.reduce((sum, { weight }) => sum + weight, 0));
    const restOrigin = measureOrigin(vocabularyRest, vocabularyBox);
    flows.push({ channel: "generated", id: null, weight: restWeight, origin: restOrigin });
    for (const [i, token] of payload.has_pointer ? tokens.entries() : []) {
      const weight = step.maps[pointerMap]?.[i] ?? 0;
      const origin = weight >= MIN_RIBBON_WEIGHT ? measureOrigin(token, sourceBox) : null;
      flows.push({ channel: "copied", id: payload.source[i]?.id ?? null, weight, origin });
    }
    const targets = new Map(
      [...targetNodes]
        .filter(([, node]) => node.offsetWidth)
        .map(([id, node]) => [id, measureEdge(node, "top")]),
    );
    const box = { ...measureEdge(gate, "top"), height: gate.offsetHeight, pGen: step.p_gen ?? 1 };
    const paths = computeRibbons(flows, box, targets, step.id).map((ribbon) =>
      svg(`path.${ribbon.channel}.${ribbon.stage}${ribbon.id === step.id ? ".strong" : ""}`, {
        d: formatRibbonPath(ribbon),
      }),
    );
    drawing.replaceChildren(...paths);
    if (isAnimated && !matchMedia("(prefers-reduced-motion: reduce)").matches) {
      drawing.animate(
        { clipPath: ["inset(0 0 85% 0)", "inset(0)"] },
        { duration: 450, easing: "ease-out" },
      );
    }
  }

  /** Render a candidate's word. A special token is followed by its meaning. */
  function renderCandidateWord({ id, text }: Candidate): HTMLElement {
    const word = renderWord(text, id >= (payload.vocab_size ?? Infinity));
    if (id === payload.eos_id) word.append(el("small", {}, " end"));
    if (id === payload.unk_id) word.append(el("small", {}, " unknown"));
    return word;
  }

  function renderCandidate(step: StepPayload, candidate: Candidate): HTMLElement {
    const node = el(
      candidate.blocked ? ".candidate.blocked" : ".candidate",
      { tip: createStepTooltip(payload, "mixture", step, { candidate }) },
      renderCandidateWord(candidate),
      renderBar(candidate.generated, candidate.copied),
      el(
        "span.probability",
        {},
        formatProbability(candidate.probability),
        candidate.id === step.id && " likely",
      ),
    );
    targetNodes.set(candidate.id, node);
    return node;
  }

  function renderStep(step: StepPayload, index: number): void {
    const chosen = requireValue(
      step.candidates.find(({ id }) => id === step.id),
      "chosen candidate",
    );
    const others = getCandidates(step, step.final)
      .filter((other) => other !== chosen)
      .slice(0, ALTERNATIVE_COUNT);
    generatorNodes.clear();
    for (const candidate of selectGeneratorWords(step, chosen)) {
      const tip = createStepTooltip(payload, "generator", step, { candidate });
      generatorNodes.set(
        candidate,
        el("span.origin", { tip, "--weight": candidate.p_vocab }, renderCandidateWord(candidate)),
      );
    }
    vocabularyBox.replaceChildren(vocabularyRest, ...generatorNodes.values());
    gate.style.setProperty("--p-gen", String(step.p_gen ?? 1));
    [generateShare.textContent, copyShare.textContent] = formatComplements(step.p_gen ?? 1);
    targetNodes.clear();
    prefix.replaceChildren(...renderPrefix(run.steps.slice(0, index)));
    next.style.setProperty("--length", String(chosen.text.length));
    next.replaceChildren(renderCandidate(step, chosen));
    alternatives.replaceChildren(
      ...(others.length ? [el("span.quiet", {}, "or")] : []),
      ...others.map((candidate) => renderCandidate(step, candidate)),
    );
    caption.textContent = captions[index] ?? "";
  }

  return {
    node: el(
      "section.ribbons",
      {},
      stepper && renderNotices(player),
      figure,
      el(".footer", {}, caption, stepper?.node),
    ),
    show(step, index) {
      const { isConcealed, isPlaying } = player.state;
      const isNewStep = step !== renderedStep;
      renderedStep = step;
      caption.ariaLive = isPlaying ? "off" : "polite";
      if (isNewStep) renderStep(step, index);
      for (const [i, token] of tokens.entries()) {
        setRoundedVariable(token, "--weight", isConcealed ? 0 : (step.maps[pointerMap]?.[i] ?? 0));
      }
      const peak = isConcealed ? -1 : (step.peaks[pointerMap] ?? 0);
      markCurrent(tokens, peak);
      queueScrollIntoView(sourceBox, tokens[peak]);
      queueLayoutRead(() => drawRibbons(isNewStep && isPlaying));
      stepper?.update();
    },
  };
}
