import assert from "node:assert/strict";
import { test } from "node:test";
import { findStoredRun } from "../../src/course/stored-runs.ts";
import type { RunScene } from "../../src/payload.ts";

function createRun(options: object, model = "headlines"): RunScene {
  return { view: { model }, options: { hide: [], p_gen: null, ...options } } as unknown as RunScene;
}

const ONLY_COPY = createRun({ p_gen: 0 });
const HIDDEN = createRun({ hide: [1] });
const OTHER_MODEL = createRun({}, "articles");
const ORIGINAL = createRun({});
const RUNS = [ONLY_COPY, HIDDEN, OTHER_MODEL, ORIGINAL];

test("changes apply on top of the current run's options", () => {
  assert.equal(findStoredRun(RUNS, ORIGINAL, { changes: { hide: [1] } }), HIDDEN);
  assert.equal(findStoredRun(RUNS, ONLY_COPY, { changes: { hide: [1] } }), undefined);
});

test("a reset finds the default options, which a p_gen of 0 is not", () => {
  assert.equal(findStoredRun(RUNS, HIDDEN, { changes: null }), ORIGINAL);
  assert.equal(findStoredRun(RUNS, HIDDEN, { changes: null, model: "articles" }), OTHER_MODEL);
});
