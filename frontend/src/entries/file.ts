// The host of an exported HTML file and of a notebook's frame. It cannot run the model.

import { el } from "../dom.ts";
import type { Cursor, PlayerPayload } from "../payload.ts";
import { Player } from "../player/player.ts";

const data: { player: PlayerPayload; cursor: Cursor } = JSON.parse(
  document.getElementById("data")?.textContent ?? "",
);
const root = el(".player");
document.querySelector("main")?.append(root);
const frame = frameElement?.hasAttribute("data-ptrgen") ? (frameElement as HTMLElement) : null;
const player = new Player(root, {}, { isMain: true });
const loadPlayer = () => player.load(data.player, data.cursor);
loadPlayer();
player.listen();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", loadPlayer);
if (frame) {
  new ResizeObserver(() => {
    frame.style.height = `${document.body.offsetHeight + 2}px`;
  }).observe(document.body);
}
