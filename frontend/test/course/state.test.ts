import assert from "node:assert/strict";
import { test } from "node:test";
import {
  type CourseAction,
  type CourseState,
  createState,
  getSelectedChoice,
  isRevealed,
  reduceCourse,
} from "../../src/course/state.ts";
import { OUTLINE } from "./fixtures.ts";

const PAGE_DOWN: CourseAction = { type: "page", direction: 1 };
const PAGE_UP: CourseAction = { type: "page", direction: -1 };
const CHOOSE_RIGHT: CourseAction = { type: "choose", choice: 1, isRight: true };
const CHOOSE_WRONG: CourseAction = { type: "choose", choice: 0, isRight: false };

function applyActions(fields: Partial<CourseState>, ...actions: CourseAction[]): CourseState {
  return actions.reduce(reduceCourse, createState(OUTLINE, fields));
}

function describePosition(state: CourseState): string {
  return `${state.location.chapter}-${state.location.card}${isRevealed(state) ? "" : "?"}`;
}

test("the first choice is stored and cannot be changed", () => {
  const state = applyActions({}, CHOOSE_WRONG, CHOOSE_RIGHT, PAGE_UP, CHOOSE_RIGHT);
  assert.deepEqual(state.answers, { a: { choice: 0, isRight: false } });
  assert.equal(getSelectedChoice(state), 0);
});

test("an answer from another tab is not rescored", () => {
  const answers = { a: { choice: 0, isRight: false } };
  const state = applyActions({}, { type: "loadAnswers", answers }, CHOOSE_RIGHT);
  assert.deepEqual([state.answers, getSelectedChoice(state)], [answers, 0]);
});

test("a choice after Page Down and back gets a verdict but counts as skipped", () => {
  for (const pages of [
    [PAGE_DOWN, PAGE_UP],
    [PAGE_DOWN, PAGE_DOWN, PAGE_UP],
  ]) {
    const state = applyActions({}, ...pages, CHOOSE_RIGHT);
    assert.deepEqual(state.answers, { a: { choice: null, isRight: false } });
    assert.equal(getSelectedChoice(state), 1);
  }
});

test("a deck hides stored answers and stores none", () => {
  const answers = { a: { choice: 0, isRight: false } };
  assert.equal(isRevealed(applyActions({ isDeck: true, answers })), false);
  assert.deepEqual(applyActions({ isDeck: true }, CHOOSE_RIGHT, PAGE_UP, PAGE_DOWN).answers, {});
});

test("the teacher's class stores no answers outside the deck either", () => {
  const state = applyActions({ location: { chapter: 3, card: 0 } }, CHOOSE_RIGHT);
  assert.deepEqual([state.answers, getSelectedChoice(state)], [{}, 1]);
});

test("in a deck Page Up retraces Page Down, and both omit the ending", () => {
  const expected = "0-0? 0-0 0-1 0-2? 0-2 1-0? 1-0 3-0? 3-0 3-1? 3-1".split(" ");
  let state = applyActions({ isDeck: true });
  for (const [action, positions] of [
    [PAGE_DOWN, expected],
    [PAGE_UP, expected.toReversed()],
  ] as const) {
    for (const position of positions) {
      assert.equal(describePosition(state), position);
      state = reduceCourse(state, action);
    }
  }
});

test("the last lesson leads to the ending", () => {
  const state = applyActions({ location: { chapter: 1, card: 0 } }, CHOOSE_RIGHT, PAGE_DOWN);
  assert.equal(describePosition(state), "2-0");
});

test("navigation resets the cursor and the changed scene", () => {
  const state = applyActions(
    {},
    { type: "moveCursor", cursor: { step: 3, run: "free", map: "attention" } },
    { type: "changeScene", scene: { kind: "calculator", sections: [], error_message: "" } },
    { type: "navigate", location: { chapter: 1, card: 0 } },
  );
  assert.deepEqual([state.cursor, state.changedScene], [null, null]);
});

test("clearing the answers asks the question again", () => {
  const state = applyActions({}, CHOOSE_RIGHT, { type: "clearAnswers" });
  assert.deepEqual([state.answers, isRevealed(state)], [{}, false]);
});
