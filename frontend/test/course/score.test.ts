import assert from "node:assert/strict";
import { test } from "node:test";
import { computeScore, formatScore } from "../../src/course/score.ts";
import type { Answers } from "../../src/course/state.ts";
import { OUTLINE } from "./fixtures.ts";

const RIGHT = { choice: 0, isRight: true };
const WRONG = { choice: 1, isRight: false };
const SKIPPED = { choice: null, isRight: false };

const CASES: [Answers, string][] = [
  [{}, "3 questions"],
  [{ a: RIGHT, b: WRONG, c: RIGHT }, "2 of 3 right"],
  [{ a: RIGHT, b: SKIPPED }, "1 of 1 right, 1 skipped, 1 to go"],
  [{ a: WRONG, d: RIGHT, removedCard: RIGHT }, "0 of 1 right, 2 to go"],
];

for (const [answers, expected] of CASES) {
  test(`the score counts only the lessons' questions: ${expected}`, () => {
    assert.equal(formatScore(computeScore(OUTLINE, answers)), expected);
  });
}
