import assert from "node:assert/strict";
import { test } from "node:test";
import { resolveLink } from "../../src/course/links.ts";
import { OUTLINE } from "./fixtures.ts";

const TARGET_BY_HREF = {
  "lessons?lesson=names&card=3": { chapter: 0, card: 2 },
  "/lessons?lesson=loss&card=99": { chapter: 1, card: 0 },
  "#lesson=loss": { chapter: 1, card: 0 },
  deck: { chapter: 3, card: 0 },
  "lessons?lesson=missing": "app",
  train: "app",
  "https://example.org/lessons?lesson=loss": "external",
  "//example.org": "external",
};

for (const [href, expected] of Object.entries(TARGET_BY_HREF)) {
  test(`resolveLink classifies ${href}`, () => {
    assert.deepEqual(resolveLink(OUTLINE, href), expected);
  });
}
