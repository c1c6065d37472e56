// Adapts the panels in legacy/ to the current `Player`.

import type { RunRequest } from "../host.ts";
import type { StepPayload } from "../payload.ts";
import type { Player } from "../player/player.ts";
import type { RunName } from "../player/state.ts";
import type { Panel, PanelFactory } from "./registry.ts";

/** Return the object that a legacy panel reads. It is valid until the panels are rebuilt. */
function createLegacyPlayer(player: Player) {
  return {
    view: { ...player.payload, live: player.isLive },
    run: player.run,
    runName: player.state.run,
    map: player.state.map,
    suspense: player.state.revealMode,
    detached: player.options.isDetached,
    get step() {
      return player.step;
    },
    get index() {
      return player.state.step;
    },
    weights: (step: StepPayload) => player.getShades(step),
    peak: (step: StepPayload) => player.getPeakPosition(step),
    go: (step: number, run?: RunName) => player.goTo(step, run),
    ask: (changes: RunRequest["changes"]) => player.request({ changes }),
  };
}

export const adaptLegacyPanel =
  (createPanel: (player: ReturnType<typeof createLegacyPlayer>) => Panel): PanelFactory =>
  (player) =>
    createPanel(createLegacyPlayer(player));
