import assert from "node:assert/strict";
import { test } from "node:test";
import { computeRibbons, type Flow } from "../src/panels/ribbon-geometry.ts";

const BOX = { x: 100, y: 50, width: 200, height: 10, pGen: 0.25 };
const createEdge = (x: number) => ({ x, y: 0, width: 400 });
const FLOWS: Flow[] = [
  { channel: "copied", id: 8, weight: 0.5, origin: createEdge(300) },
  { channel: "copied", id: 7, weight: 0.25, origin: createEdge(400) },
  { channel: "copied", id: 7, weight: 0.25, origin: null },
  { channel: "generated", id: 7, weight: 0.5, origin: createEdge(0) },
  { channel: "generated", id: null, weight: 0.5, origin: createEdge(50) },
];
const ribbons = computeRibbons(FLOWS, BOX, new Map([[7, createEdge(0)]]), 7);

test("the ribbons into a word are adjacent, and as wide as its final probability", () => {
  const slices = ribbons
    .filter(({ stage }) => stage === "out")
    .map(({ channel, top }) => [channel, top.x, top.width]);
  // P(7) = 0.25 × 0.5 + 0.75 × (0.25 + 0.25) = 0.5, which is 100 of the switch's 200 pixels.
  assert.deepEqual(slices, [
    ["generated", 125, 25],
    ["copied", 150, 37.5],
    ["copied", 187.5, 37.5],
  ]);
});

test("a word outside the view keeps its slice, but has no ribbon into the switch", () => {
  const edges = ribbons
    .filter(({ stage }) => stage === "in")
    .map(({ bottom }) => [bottom.x, bottom.width]);
  assert.deepEqual(edges, [
    [100, 25],
    [125, 25],
    [150, 37.5],
    [225, 75],
  ]);
});
