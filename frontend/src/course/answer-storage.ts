// The reader's answers in localStorage, which all tabs share.

import type { Answers } from "./state.ts";

export const ANSWERS_STORAGE_KEY = "ptrgen-answers";

/** Return the stored answers, or null if storage is blocked or its content is not JSON. */
export function readAnswers(): Answers | null {
  try {
    return { ...JSON.parse(localStorage.getItem(ANSWERS_STORAGE_KEY) ?? "{}") };
  } catch {
    return null;
  }
}

/** Return false if storage is blocked or full. */
export function writeAnswers(answers: Answers): boolean {
  try {
    localStorage.setItem(ANSWERS_STORAGE_KEY, JSON.stringify(answers));
    return true;
  } catch {
    return false;
  }
}
