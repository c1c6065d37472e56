import assert from "node:assert/strict";
import { test } from "node:test";
import { computeShadeScale, computeShades, getMapWeights } from "../src/player/maps.ts";

const SOURCE = [{ role: "sink" }, { role: "text" }, { role: "text" }, { role: "output" }] as const;
const createStep = (pairs: number[]) => ({
  maps: {},
  sparse: { head: pairs },
  peaks: {} as Record<string, number>,
});

test("a sparse map expands, and its peak is neither the sink nor the output", () => {
  const step = createStep([0, 600, 2, 100, 3, 300]);
  assert.deepEqual(getMapWeights(SOURCE, step, "head"), [0.6, 0, 0.1, 0.3]);
  assert.equal(step.peaks.head, 2);
});

test("shades leave out the sink, and share one scale across the run", () => {
  const steps = [createStep([0, 750, 1, 250]), createStep([0, 875, 2, 125])];
  const scale = computeShadeScale(SOURCE, steps, "head");
  const shades = steps.map((step) =>
    computeShades(SOURCE, getMapWeights(SOURCE, step, "head"), scale),
  );
  assert.deepEqual(shades, [
    [0, 1, 0, 0],
    [0, 0, 0.5, 0],
  ]);
});

test("an idle head is not scaled up to a full shade, and a map without a sink is not scaled", () => {
  const steps = [createStep([0, 999, 1, 1])];
  assert.equal(computeShadeScale(SOURCE, steps, "head"), 10);
  assert.equal(computeShadeScale([{ role: "text" }, { role: "text" }], steps, "head"), 1);
});
