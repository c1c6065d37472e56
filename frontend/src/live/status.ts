// The indicator of what the runtime is doing.

import { el } from "../dom.ts";
import type { RuntimeStatus } from "./messages.ts";

const formatMegabytes = (byteCount: number) => (byteCount / 1e6).toFixed(0);

export class StatusIndicator {
  readonly #text = el("span");
  readonly #progress = el("progress");
  readonly root = el("label.player.runtime-status", {}, this.#text, this.#progress);

  update(status: RuntimeStatus): void {
    this.root.dataset.status = status.kind;
    let [text, fraction]: [string, number | undefined] = ["Starting the model", undefined];
    if (status.kind === "downloading") {
      const sizes = [status.loadedBytes, status.totalBytes].map(formatMegabytes);
      text = `Downloading the model: ${sizes.join(" of ")} MB`;
      fraction = status.loadedBytes / status.totalBytes;
    } else if (status.kind === "running") [text, fraction] = ["Running", status.fraction];
    this.#text.textContent = text;
    if (fraction === undefined) this.#progress.removeAttribute("value");
    else this.#progress.value = fraction;
  }
}
