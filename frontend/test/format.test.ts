import assert from "node:assert/strict";
import { test } from "node:test";
import { formatComplements, formatFixed, formatNumber, formatProbability } from "../src/format.ts";
import cases from "./number-formats.json" with { type: "json" };

test("formatNumber matches the cases that Python is tested against", () => {
  for (const [value, digits, expected] of cases as [number, number, string][]) {
    assert.equal(formatNumber(value, digits), expected);
  }
});

test("formatProbability reads 0% and 100% only for exact values", () => {
  const texts = [0, 0.0007, 0.34, 0.9962, 0.99999, 1].map(formatProbability);
  assert.deepEqual(texts, ["0%", "0.07%", "34%", "99.6%", "99.9%", "100%"]);
});

test("formatComplements adds up to 100%", () => {
  const texts = [0.0002, 0.165, 0.996, 1, 1e-9].map((share) => formatComplements(share).join(" "));
  assert.deepEqual(texts, ["0.02% 99.98%", "17% 83%", "99.6% 0.4%", "100% 0%", "1e-7% ≈100%"]);
});

test("a missing value is a dash, and a negative one has a minus sign", () => {
  assert.deepEqual([null, -1.5].map(formatFixed), ["–", "−1.50"]);
});
