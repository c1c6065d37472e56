// The course's state, and the pure reducer that is the only way to change it.

import type { CalculatorPayload, ChapterOutline, Cursor, RunScene } from "../payload.ts";

export type Outline = readonly ChapterOutline[];
export type Scene = RunScene | CalculatorPayload;
export type Direction = 1 | -1;

export interface CardLocation {
  chapter: number;
  card: number;
}

/** The stored format. `choice` is null if the answer was revealed before any choice was made. */
export interface Answer {
  choice: number | null;
  isRight: boolean;
}

export type Answers = Readonly<Record<string, Answer>>;

export interface CourseState {
  readonly outline: Outline;
  readonly isDeck: boolean;
  readonly answers: Answers;
  readonly location: CardLocation;
  // The remaining fields describe this visit to the card, and navigation resets them.
  readonly wasRevealed: boolean;
  readonly choice: number | null;
  readonly cursor: Cursor | null;
  readonly changedScene: Scene | null;
}

export type CourseAction =
  | { type: "navigate"; location: CardLocation; isDeck?: boolean }
  | { type: "page"; direction: Direction }
  | { type: "choose"; choice: number; isRight: boolean }
  | { type: "moveCursor"; cursor: Cursor }
  | { type: "changeScene"; scene: Scene | null }
  | { type: "loadAnswers"; answers: Answers }
  | { type: "clearAnswers" };

const NEW_VISIT = { wasRevealed: false, choice: null, cursor: null, changedScene: null };

export function createState(outline: Outline, fields: Partial<CourseState> = {}): CourseState {
  const location = { chapter: 0, card: 0 };
  return { outline, isDeck: false, answers: {}, location, ...NEW_VISIT, ...fields };
}

export function reduceCourse(state: CourseState, action: CourseAction): CourseState {
  switch (action.type) {
    case "navigate": {
      const { location, isDeck = state.isDeck } = action;
      return { ...state, ...NEW_VISIT, location, isDeck };
    }
    case "page":
      return turnPage(state, action.direction);
    case "choose": {
      if (isRevealed(state)) return state;
      const { choice, isRight } = action;
      return { ...recordFirstAnswer(state, { choice, isRight }), choice, wasRevealed: true };
    }
    case "moveCursor":
      return { ...state, cursor: action.cursor };
    case "changeScene":
      return { ...state, changedScene: action.scene };
    case "loadAnswers":
      return { ...state, answers: action.answers };
    case "clearAnswers":
      return { ...state, ...NEW_VISIT, answers: {} };
  }
}

/** Page Down reveals the answer and then turns the card. Page Up undoes each of these. */
function turnPage(state: CourseState, direction: Direction): CourseState {
  const canToggle = getQuestionKey(state) !== null && getStoredChoice(state) === null;
  if (canToggle && state.wasRevealed === direction < 0) {
    const skipped = recordFirstAnswer(state, { choice: null, isRight: false });
    return { ...skipped, ...NEW_VISIT, wasRevealed: direction > 0 };
  }
  const location = findAdjacentCard(state, direction);
  if (!location) return state;
  return { ...state, ...NEW_VISIT, location, wasRevealed: state.isDeck && direction < 0 };
}

function recordFirstAnswer(state: CourseState, answer: Answer): CourseState {
  const key = getQuestionKey(state);
  if (key === null || !isScored(state) || key in state.answers) return state;
  return { ...state, answers: { ...state.answers, [key]: answer } };
}

export function getChapter({ outline, location }: CourseState): ChapterOutline {
  return outline[location.chapter] as ChapterOutline;
}

export function getCardKey({ chapter, card }: CardLocation): string {
  return `${chapter}-${card}`;
}

function getQuestionKey(state: CourseState): string | null {
  return getChapter(state).question_keys[state.location.card] ?? null;
}

/** A deck neither shows nor stores answers, and neither does the teacher's class. */
export function isScored(state: CourseState): boolean {
  return !state.isDeck && getChapter(state).role === "lesson";
}

export function getStoredAnswer(state: CourseState, key = getQuestionKey(state)): Answer | null {
  return (key !== null && isScored(state) && state.answers[key]) || null;
}

function getStoredChoice(state: CourseState): number | null {
  return getStoredAnswer(state)?.choice ?? null;
}

export function getSelectedChoice(state: CourseState): number | null {
  return getStoredChoice(state) ?? state.choice;
}

export function isRevealed(state: CourseState): boolean {
  return getQuestionKey(state) === null || state.wasRevealed || getStoredChoice(state) !== null;
}

/** Return the next or previous card. A deck omits the ending, which shows a personal score. */
export function findAdjacentCard(state: CourseState, direction: Direction): CardLocation | null {
  const card = state.location.card + direction;
  if (card in getChapter(state).question_keys) return { ...state.location, card };
  let chapter = state.location.chapter + direction;
  if (state.isDeck && state.outline[chapter]?.role === "ending") chapter += direction;
  const cardCount = state.outline[chapter]?.question_keys.length;
  return cardCount ? { chapter, card: direction > 0 ? 0 : cardCount - 1 } : null;
}
