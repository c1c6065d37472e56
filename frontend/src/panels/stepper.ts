import { el } from "../dom.ts";
import type { Player } from "../player/player.ts";
import { canMove } from "../player/state.ts";

/** Create the step counter, the arrows and Play. Call `update` on every step. */
export function createStepper(player: Player): { node: HTMLElement; update(): void } {
  const createArrow = (label: string, symbol: string, offset: 1 | -1) =>
    el(
      "button.arrow",
      { "aria-label": label, onclick: () => player.dispatch({ type: "move", offset }) },
      symbol,
    );
  const counter = el("span.counter");
  const previous = createArrow("Previous step", "←", -1);
  const next = createArrow("Next step", "→", 1);
  const play = el("button.play", { onclick: () => player.dispatch({ type: "togglePlay" }) });
  return {
    node: player.dock.createSlot(el(".stepper", {}, counter, previous, play, next)),
    update() {
      const { state } = player;
      const total = state.revealMode ? "" : ` of ${player.run.steps.length}`;
      counter.textContent = `Step ${state.step + 1}${total}`;
      play.textContent = state.isPlaying ? "Pause" : "Play";
      previous.ariaDisabled = String(!canMove(state, -1));
      next.ariaDisabled = String(!canMove(state, 1));
    },
  };
}

export const renderNotices = (player: Player) =>
  player.run.notices.map((text) => el("p.notice", { role: "status" }, text));
