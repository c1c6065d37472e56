import assert from "node:assert/strict";
import { test } from "node:test";
import {
  type CursorBounds,
  createState,
  type PlayerAction,
  type PlayerState,
  type RevealMode,
  reduce,
} from "../src/player/state.ts";

const BOUNDS: CursorBounds = {
  stepCounts: { free: 3, fed: 2 },
  onlyFed: false,
  maps: ["attention", "occlusion"],
};
const NEXT: PlayerAction = { type: "move", offset: 1 };
const PREVIOUS: PlayerAction = { type: "move", offset: -1 };
const TICK: PlayerAction = { type: "tick" };

const createStateAt = (step: number, revealMode: RevealMode = null, bounds = BOUNDS) =>
  createState(bounds, { step, run: "free", map: "attention" }, revealMode);

/** Return the state after each action. */
function applyActions(initial: PlayerState, ...actions: PlayerAction[]): PlayerState[] {
  let state = initial;
  return actions.map((action) => {
    state = reduce(state, action);
    return state;
  });
}

test("a cursor outside the payload is clamped", () => {
  const state = createState(
    { ...BOUNDS, stepCounts: { free: 3 } },
    { step: 9, run: "fed", map: "absent" },
    null,
  );
  assert.deepEqual([state.step, state.run, state.map], [2, "free", "attention"]);
});

test("a payload with only the teacher-forced run imposes it", () => {
  assert.equal(createStateAt(0, null, { ...BOUNDS, onlyFed: true }).run, "fed");
});

test("switching to a shorter run clamps the step", () => {
  assert.equal(reduce(createStateAt(2), { type: "goTo", step: 2, run: "fed" }).step, 1);
});

test("moves stop at both ends", () => {
  const states = applyActions(createStateAt(0), PREVIOUS, NEXT, NEXT, NEXT);
  assert.deepEqual(
    states.map(({ step }) => step),
    [0, 1, 2, 2],
  );
});

test("the stepped mode conceals each word before revealing it, in both directions", () => {
  const states = applyActions(createStateAt(0, "stepped"), NEXT, NEXT, PREVIOUS, PREVIOUS);
  assert.deepEqual(
    states.map(({ step, isConcealed }) => `${step} ${isConcealed}`),
    ["0 false", "1 true", "0 false", "0 true"],
  );
});

test("the held mode ignores every action", () => {
  const held = createStateAt(1, "held");
  for (const state of applyActions(held, NEXT, { type: "goTo", step: 0 }, { type: "togglePlay" }))
    assert.equal(state, held);
});

test("Play stops on the last step, and restarts from there", () => {
  const states = applyActions(createStateAt(0), { type: "togglePlay" }, TICK, TICK, {
    type: "togglePlay",
  });
  assert.deepEqual(
    states.map(({ step, isPlaying }) => `${step} ${isPlaying}`),
    ["1 true", "2 false", "2 false", "0 true"],
  );
});

test("autoplay shows every step once, and returns to the initial step", () => {
  const states = applyActions(createStateAt(1), { type: "autoplay" }, TICK, TICK, TICK);
  assert.deepEqual(
    states.map(({ step, isPlaying }) => `${step} ${isPlaying}`),
    ["0 true", "1 true", "2 true", "1 false"],
  );
});

test("a user's move ends autoplay", () => {
  const state = applyActions(createStateAt(2), { type: "autoplay" }, NEXT, TICK).at(-1);
  assert.deepEqual([state?.step, state?.isPlaying, state?.returnStep], [1, false, null]);
});
