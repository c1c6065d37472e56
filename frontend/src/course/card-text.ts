// A card's text column: its question, choices, explanation and navigation.

import { el, parseMarkup } from "../dom.ts";
import type { CardText, ContentCard, RunScene } from "../payload.ts";
import { renderButton } from "./buttons.ts";
import { formatCardParams, resolveLink } from "./links.ts";
import type { CourseRunner } from "./runner.ts";
import {
  type Direction,
  findAdjacentCard,
  getChapter,
  getSelectedChoice,
  getStoredAnswer,
  isRevealed,
} from "./state.ts";

/** Parse a lesson's `html`. A link to a page that the host lacks becomes plain text. */
function renderProse(runner: CourseRunner, html: string): Node {
  const fragment = parseMarkup(html);
  const { outline } = runner.state;
  for (const link of fragment.querySelectorAll("a")) {
    const href = link.getAttribute("href") ?? "";
    const target = resolveLink(outline, href);
    if (typeof target === "object") {
      link.href = runner.host.getCardUrl(formatCardParams(outline, target));
      link.onclick = (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        runner.navigate(target);
      };
    } else if (target === "app") {
      const url = runner.host.getPageUrl?.(href);
      if (url) link.href = url;
      else link.replaceWith(...link.childNodes);
    }
  }
  return fragment;
}

function renderQuestion(runner: CourseRunner, text: CardText): Node[] {
  const revealed = isRevealed(runner.state);
  const selected = getSelectedChoice(runner.state);
  const choices = text.choices.map((html, choice) => {
    const isRight = choice === text.correct_index;
    const isMarked = revealed && (isRight || choice === selected);
    return el(
      isMarked ? `button.choice.${isRight ? "right" : "wrong"}` : "button.choice",
      {
        "aria-disabled": `${revealed}`,
        "data-focus": `choice-${choice}`,
        onclick: () => runner.dispatch({ type: "choose", choice, isRight }),
      },
      isMarked && (isRight ? "✓ " : "✕ "),
      parseMarkup(html),
    );
  });
  const verdict =
    selected !== null &&
    el(
      "p.verdict",
      {},
      el("b", {}, selected === text.correct_index ? "Right. " : "Not quite. "),
      selected !== text.correct_index && renderProse(runner, text.feedback[selected] ?? ""),
    );
  const skipNote =
    getStoredAnswer(runner.state)?.choice === null &&
    el("p.note", {}, "This question counts as skipped, because its answer was shown first.");
  const answer = revealed && [verdict, renderProse(runner, text.explanation), skipNote];
  return [
    el(".question", {}, renderProse(runner, text.question)),
    el(".choices", {}, choices),
    el(".answer", { role: "status" }, answer),
  ];
}

function renderWhatIfButtons(runner: CourseRunner, runs: RunScene[]): Node | false {
  const buttons = runs.map((run, i) => {
    const isPressed = runner.state.changedScene === run;
    const onclick = () => runner.dispatch({ type: "changeScene", scene: isPressed ? null : run });
    const attributes = { "aria-pressed": `${isPressed}`, "data-focus": `what-if-${i}`, onclick };
    return el("button.action", attributes, `${run.label}?`);
  });
  return buttons.length > 0 && el(".what-ifs", {}, el("b", {}, "What if"), buttons);
}

export function renderNavigation(runner: CourseRunner): Node | false {
  const { state } = runner;
  if (state.isDeck || getChapter(state).role === "front") return false;
  const renderStep = (direction: Direction) => {
    const location = findAdjacentCard(state, direction);
    if (!location || (direction > 0 && getChapter(state).role === "ending")) return el("span");
    let label = location.chapter === state.location.chapter ? "Next card" : "Next lesson";
    if (state.outline[location.chapter]?.role === "ending") label = "Finish";
    const attributes = {
      "data-focus": `turn${direction}`,
      onclick: () => runner.navigate(location),
    };
    return direction > 0
      ? el("button.action.primary", attributes, label)
      : el("button.action", attributes, "Back");
  };
  return el("nav", { "aria-label": "Cards" }, renderStep(-1), renderStep(1));
}

export function renderCardText(runner: CourseRunner, card: ContentCard): (Node | false)[] {
  const { state, host } = runner;
  const { text } = card;
  const revealed = isRevealed(state);
  const labelledRuns = revealed ? card.stored_runs.filter(({ label }) => label) : [];
  const showsInvitation = revealed && !host.canRequest && text.invitation !== "";
  const canExplore = revealed && card.setup !== null && !state.isDeck && Boolean(host.openPage);
  return [
    el("h2", {}, text.title),
    el(".card-body", {}, renderProse(runner, text.body)),
    ...(text.question ? renderQuestion(runner, text) : []),
    showsInvitation && el(".invitation", {}, renderProse(runner, text.invitation)),
    renderWhatIfButtons(runner, labelledRuns),
    getChapter(state).role === "front" && (host.renderFrontActions?.() ?? false),
    renderNavigation(runner),
    canExplore &&
      renderButton("Explore this example", () => host.openPage?.("step_through"), "explore"),
  ];
}
