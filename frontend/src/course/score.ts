import type { Answers, Outline } from "./state.ts";

export interface Score {
  correct: number;
  answered: number;
  skipped: number;
  remaining: number;
}

/** Count the questions of the lessons among `chapters`. Other chapters are not scored. */
export function computeScore(chapters: Outline, answers: Answers): Score {
  const results = chapters
    .filter(({ role }) => role === "lesson")
    .flatMap((chapter) => chapter.question_keys)
    .flatMap((key) => (key === null ? [] : [answers[key]]));
  const remaining = results.filter((answer) => !answer).length;
  const skipped = results.filter((answer) => answer?.choice === null).length;
  const correct = results.filter((answer) => answer?.isRight).length;
  return { correct, answered: results.length - remaining - skipped, skipped, remaining };
}

export function hasProgress({ answered, skipped }: Score): boolean {
  return answered + skipped > 0;
}

export function formatScore(score: Score): string {
  const { correct, answered, skipped, remaining } = score;
  if (!hasProgress(score)) {
    return remaining ? `${remaining} ${remaining > 1 ? "questions" : "question"}` : "";
  }
  const parts = [
    answered && `${correct} of ${answered} right`,
    skipped && `${skipped} skipped`,
    remaining && `${remaining} to go`,
  ];
  return parts.filter(Boolean).join(", ");
}
