// The list of chapters with their scores: as a dialog, and as the course's ending.

import { el } from "../dom.ts";
import { renderButton, renderTile } from "./buttons.ts";
import type { CourseRunner } from "./runner.ts";
import { computeScore, formatScore, hasProgress } from "./score.ts";

function renderChapterList(runner: CourseRunner, onlyLessons: boolean): Node {
  const { outline, answers, location, isDeck } = runner.state;
  const rows = outline.map((chapter, i) => {
    if (onlyLessons ? chapter.role !== "lesson" : isDeck && chapter.role === "ending") return null;
    const button = el(
      "button",
      {
        "aria-current": i === location.chapter ? "true" : null,
        onclick: () => runner.navigate({ chapter: i, card: 0 }),
      },
      el("span", {}, chapter.title),
      el("small", {}, formatScore(computeScore([chapter], answers))),
    );
    return el("li", {}, button);
  });
  return el("ol.contents", {}, rows);
}

function renderResetButton(runner: CourseRunner): Node {
  return renderButton("Start again", () => {
    if (confirm("Delete all your answers in this browser?")) {
      runner.dispatch({ type: "clearAnswers" });
    }
  });
}

export function showContents(runner: CourseRunner): void {
  const score = computeScore(runner.state.outline, runner.state.answers);
  const total = el("b", {}, `Your score: ${formatScore(score)}`);
  runner.showDialog(
    "All lessons",
    renderChapterList(runner, false),
    hasProgress(score) && el(".top", {}, total, renderResetButton(runner)),
    el("p.note", {}, "Your first answer to each question counts. It is kept in this browser only."),
  );
}

export function renderEndingText(runner: CourseRunner): Node[] {
  const { outline, answers } = runner.state;
  const score = computeScore(outline, answers);
  const summary = hasProgress(score)
    ? `Your score: ${formatScore(score)}.`
    : "You have not answered any question yet.";
  const gallery = outline.findIndex(({ role }) => role === "gallery");
  const { host } = runner;
  return [
    el("h2", {}, score.remaining ? "That was the last lesson" : "You have finished the course"),
    el("p.total", {}, summary),
    el(
      "p",
      {},
      "A generator writes the words that it knows, and a pointer copies the words that it sees. ",
      "Copying gets a name right letter for letter, but it does not make a sentence true.",
    ),
    el(
      ".tiles",
      {},
      host.openPage &&
        renderTile("Try your own text", "See what it copies.", () => host.openPage?.("start")),
      gallery >= 0 &&
        renderTile("Open the gallery", "More examples, each with its what-ifs.", () =>
          runner.navigate({ chapter: gallery, card: 0 }),
        ),
    ),
    ...(hasProgress(score) ? [el("div", {}, renderResetButton(runner))] : []),
  ];
}

export function renderEndingScene(runner: CourseRunner): Node {
  return el(".player", {}, el("section", {}, renderChapterList(runner, true)));
}
