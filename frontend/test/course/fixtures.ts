import type { Outline } from "../../src/course/state.ts";

export const OUTLINE: Outline = [
  { id: "names", title: "1. Names", role: "lesson", question_keys: ["a", null, "b"] },
  { id: "loss", title: "2. Loss", role: "lesson", question_keys: ["c"] },
  { id: "course-end", title: "The end", role: "ending", question_keys: [null] },
  { id: "class-plan", title: "A class", role: "class", question_keys: ["d", "e"] },
];
