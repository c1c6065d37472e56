// The player's state as a pure reducer.

import type { Cursor } from "../payload.ts";

export type RunName = Cursor["run"];
/** "stepped": each word is hidden, then revealed. "held": it stays hidden. */
export type RevealMode = "stepped" | "held" | null;

/** The facts of a payload that bound the cursor. */
export interface CursorBounds {
  stepCounts: Partial<Record<RunName, number>>;
  onlyFed: boolean;
  maps: readonly string[];
}

export interface PlayerState extends Cursor {
  bounds: CursorBounds;
  revealMode: RevealMode;
  isConcealed: boolean;
  isPlaying: boolean;
  /** During autoplay, the step to return to after the last one. */
  returnStep: number | null;
}

export type PlayerAction =
  | { type: "goTo"; step: number; run?: RunName }
  | { type: "move"; offset: 1 | -1 }
  | { type: "selectMap"; map: string }
  | { type: "togglePlay" | "autoplay" | "tick" | "pause" };

const getLastStep = ({ bounds, run }: PlayerState) => (bounds.stepCounts[run] ?? 1) - 1;

function clampCursor(state: PlayerState): PlayerState {
  const { stepCounts, onlyFed, maps } = state.bounds;
  const run = onlyFed ? "fed" : stepCounts[state.run] ? state.run : "free";
  const step = Math.max(0, Math.min(state.step, getLastStep({ ...state, run })));
  return { ...state, run, step, map: maps.includes(state.map) ? state.map : "attention" };
}

export function createState(
  bounds: CursorBounds,
  { step, run, map }: Cursor,
  revealMode: RevealMode,
): PlayerState {
  const playback = { isPlaying: false, returnStep: null };
  const isConcealed = revealMode !== null;
  return clampCursor({ step, run, map, bounds, revealMode, isConcealed, ...playback });
}

export function canMove(state: PlayerState, offset: 1 | -1): boolean {
  if (offset > 0) return state.step < getLastStep(state) || state.isConcealed;
  return state.step > 0 || (state.revealMode !== null && !state.isConcealed);
}

function applyMove(state: PlayerState, offset: 1 | -1): PlayerState {
  if (!canMove(state, offset)) return state;
  if (!state.revealMode) return { ...state, step: state.step + offset };
  const keepsStep = state.isConcealed === offset > 0;
  return { ...state, isConcealed: !state.isConcealed, step: state.step + (keepsStep ? 0 : offset) };
}

export function reduce(state: PlayerState, action: PlayerAction): PlayerState {
  if (state.revealMode === "held") return state;
  const paused = { ...state, isPlaying: false, returnStep: null };
  switch (action.type) {
    case "goTo":
      return clampCursor({ ...paused, step: action.step, run: action.run ?? state.run });
    case "move":
      return applyMove(paused, action.offset);
    case "selectMap":
      return clampCursor({ ...paused, map: action.map });
    case "pause":
      return paused;
    case "autoplay":
      return { ...state, step: 0, isPlaying: true, returnStep: state.step };
    case "togglePlay":
      if (state.isPlaying) return paused;
      if (canMove(state, 1)) return reduce({ ...state, isPlaying: true }, { type: "tick" });
      return { ...state, step: 0, isPlaying: true, isConcealed: state.revealMode !== null };
    case "tick": {
      if (!state.isPlaying) return state;
      if (!canMove(state, 1)) return { ...paused, step: state.returnStep ?? state.step };
      const next = applyMove(state, 1);
      return { ...next, isPlaying: state.returnStep !== null || canMove(next, 1) };
    }
  }
}
