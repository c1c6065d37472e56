// The header: the chapter's title, one dot per card, the score and the actions.

import { el } from "../dom.ts";
import { renderButton } from "./buttons.ts";
import { showContents } from "./contents.ts";
import type { CourseRunner } from "./runner.ts";
import { computeScore, formatScore, hasProgress } from "./score.ts";
import { type Answer, getChapter, getStoredAnswer, isScored } from "./state.ts";

function describeAnswer(answer: Answer | null): [mark: string, labelSuffix: string] {
  if (!answer) return ["", ""];
  if (answer.choice === null) return ["–", ", skipped"];
  return answer.isRight ? ["✓", ", right"] : ["✕", ", wrong"];
}

export function renderToolbar(runner: CourseRunner): Node[] {
  const { state } = runner;
  const chapter = getChapter(state);
  const dots = chapter.question_keys.map((key, card) => {
    const [mark, labelSuffix] = describeAnswer(getStoredAnswer(state, key));
    const attributes = {
      "aria-label": `Card ${card + 1}${labelSuffix}`,
      "aria-current": card === state.location.card ? "step" : null,
      onclick: () => runner.navigate({ ...state.location, card }),
    };
    return el("button.dot", attributes, mark);
  });
  const score = computeScore([chapter], state.answers);
  return [
    el("h1", {}, chapter.title),
    el(".dots", {}, dots.length > 1 && dots),
    el("span.score", {}, isScored(state) && hasProgress(score) && formatScore(score)),
    el(
      ".actions",
      {},
      renderButton("All lessons", () => showContents(runner)),
      state.isDeck && renderButton("Notes", () => runner.notes.open()),
      (state.isDeck || chapter.role !== "ending") &&
        renderButton(state.isDeck ? "Leave" : "Present", () => runner.host.setDeck(!state.isDeck)),
    ),
  ];
}
