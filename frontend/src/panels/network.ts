// The whole network. Python renders each step's SVG; this displays it and explains a component.

import { requireValue } from "../arrays.ts";
import { type Child, el, flattenChildren, parseMarkup, svg } from "../dom.ts";
import { flushLayoutReads, queueLayoutRead } from "../layout.ts";
import type { ModelChoice } from "../payload.ts";
import { getEntry, renderEquations, renderValues } from "../player/glossary.ts";
import type { Player } from "../player/player.ts";
import type { Panel } from "./registry.ts";

/** Make `node` equal to `target` in place, so that CSS transitions animate its bars. */
function morphElement(node: Element, target: Element): void {
  const hasSameShape =
    node.nodeName === target.nodeName && node.children.length === target.children.length;
  if (!hasSameShape || target.nodeName === "text") {
    node.replaceWith(target);
    return;
  }
  for (const { name, value } of target.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const { name } of [...node.attributes]) {
    if (!target.hasAttribute(name) && name !== "data-lit") node.removeAttribute(name);
  }
  const children = [...node.children];
  for (const [i, child] of [...target.children].entries())
    morphElement(children[i] as Element, child);
}

function renderStageButtons(player: Player, stages: ModelChoice[]): Child {
  const { live, model: currentModel } = player.payload;
  const available = stages.filter(
    ({ model }) => model === currentModel || player.canRequest({ changes: null, model }),
  );
  const renderButton = ({ label, model }: ModelChoice) =>
    el(
      "button",
      {
        "aria-pressed": model === currentModel,
        "data-focus": model,
        onclick: () => player.request({ changes: null, model }),
      },
      label,
    );
  const properties = { role: "group", "aria-label": "Model" };
  return (
    live && available.length > 1 && el(".toggle.stages", properties, available.map(renderButton))
  );
}

export function createNetworkPanel(player: Player): Panel {
  const { payload } = player;
  const { size, groups, frames, parts, stages } = requireValue(payload.details.network, "network");
  const picture = svg("svg.picture", {
    viewBox: `0 0 ${size.join(" ")}`,
    "--picture-width": size[0],
    role: "img",
    "aria-label": "The whole network at this step",
    onclick({ target }) {
      const part = (target as Element).closest("[data-part]")?.getAttribute("data-part");
      if (part) selectPart(part);
    },
  });
  const scroller = el(".canvas", { tabindex: 0 }, picture);
  const values = el("p.values");
  const about = el(".about");
  const buttons = Object.keys(parts).map((part) =>
    el(
      "button",
      { "data-part": part, onclick: () => selectPart(part) },
      getEntry(payload, part).part,
    ),
  );
  let renderedFrame: number[] = [];
  const getSelectedPart = () =>
    player.selectedPart && player.selectedPart in parts ? player.selectedPart : null;

  function renderExplanation(isCodeOpen: boolean): void {
    const part = getSelectedPart() ?? "mixture";
    const entry = getEntry(payload, part);
    const code =
      entry.source &&
      el(
        "details",
        { open: isCodeOpen ? "" : null },
        el("summary", {}, `Its code, in ptrgen/${entry.code.split(":")[0]}`),
        el("pre", { tabindex: 0 }, entry.source),
      );
    about.replaceChildren(
      el(".equation", {}, el("b", {}, entry.name), renderEquations(entry), values),
      el("p.note", {}, entry.text, " ", el("span.shapes", {}, parts[part])),
      code,
    );
    for (const button of buttons) button.ariaPressed = String(button.dataset.part === part);
  }

  function updateValues(): void {
    const part = getSelectedPart();
    values.replaceChildren(
      ...flattenChildren(renderValues(payload, part ?? "mixture", player.step)),
    );
    for (const group of picture.children) {
      group.toggleAttribute(
        "data-chosen",
        part !== null && group.getAttribute("data-part") === part,
      );
    }
  }

  /** On a phone the picture is wider than the screen. */
  function queueScrollToPart(): void {
    const group = [...picture.querySelectorAll("[data-chosen]")].at(-1);
    const title = group?.querySelector(".title") ?? group;
    if (!title) return;
    queueLayoutRead(() => {
      scroller.scrollLeft +=
        title.getBoundingClientRect().left - scroller.getBoundingClientRect().left - 24;
    });
  }

  function selectPart(part: string): void {
    player.selectedPart = part;
    renderExplanation(true);
    updateValues();
    queueScrollToPart();
    flushLayoutReads();
  }

  renderExplanation(false);
  const partButtons = el(
    ".toggle.parts",
    { role: "group", "aria-label": "Explain a part" },
    buttons,
  );
  return {
    node: el(
      "section.network",
      {},
      el(".top", {}, partButtons, renderStageButtons(player, stages)),
      scroller,
      el("p.note.swipe", {}, "← Swipe to see the whole network →"),
      about,
    ),
    show(_step, index) {
      const frame = requireValue(frames[player.state.run]?.[index], "network frame");
      for (const [i, groupIndex] of frame.entries()) {
        if (groupIndex === renderedFrame[i]) continue;
        const group = parseMarkup(`<svg>${groups[groupIndex]}</svg>`).querySelector(
          "svg > *",
        ) as Element;
        const rendered = picture.children[i];
        if (rendered) morphElement(rendered, group);
        else picture.append(group);
      }
      updateValues();
      if (!renderedFrame.length) queueScrollToPart();
      renderedFrame = frame;
    },
  };
}
