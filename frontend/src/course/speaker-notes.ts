// Speaker notes in a window of their own, which the audience does not see.
//
// The window keeps announcing itself to its opener, so that a reloaded deck finds it again. The two
// only exchange messages, because a reloaded file:// page cannot access the window's document.

import { el, parseMarkup } from "../dom.ts";
import type { CardText } from "../payload.ts";

const MESSAGE_TYPE = "ptrgen-notes";

/** The notes window's script. It is serialized, so it must not use any outer name. */
function runNotesWindow(type: string, targetOrigin: string): void {
  const send = (key?: string) => window.opener?.postMessage({ type, key }, targetOrigin);
  document.title = "Speaker notes";
  document.body.style.cssText = "margin: 1.5rem; font: 20px/1.45 system-ui, sans-serif";
  addEventListener("message", ({ source, origin, data }) => {
    if (source === window.opener && origin === window.origin) document.body.innerHTML = data;
  });
  addEventListener("keydown", ({ key }) => send(key));
  setInterval(send, 500);
}

function renderNotes(title: string, text: CardText | null): string {
  const answer = text?.choices[text.correct_index ?? -1];
  return el(
    "div",
    {},
    el("h2", {}, title),
    text?.speaker_notes ? parseMarkup(text.speaker_notes) : el("p", {}, "This card has no notes."),
    answer && el("p", {}, el("b", {}, "Answer: "), parseMarkup(answer)),
    text && parseMarkup(text.explanation),
  ).innerHTML;
}

export class SpeakerNotes {
  #window: Window | null = null;
  #html = "";
  readonly #targetOrigin = location.protocol === "file:" ? "*" : location.origin;

  open(): void {
    if (this.#window && !this.#window.closed) {
      this.#window.focus();
      return;
    }
    this.#window = window.open("", "_blank", "popup,width=560,height=460");
    const script = `(${runNotesWindow})(...${JSON.stringify([MESSAGE_TYPE, this.#targetOrigin])})`;
    this.#window?.document.head.append(el("script", {}, script));
    this.#send();
  }

  show(title: string, text: CardText | null): void {
    this.#html = renderNotes(title, text);
    this.#send();
  }

  /** Reconnect to an open notes window, and pass each key pressed in it to `onKey`. */
  listen(onKey: (key: string) => void, signal?: AbortSignal): void {
    const onMessage = ({ data, origin, source }: MessageEvent) => {
      const sender = source as Window | null;
      if (data?.type !== MESSAGE_TYPE || origin !== window.origin) return;
      if (sender?.opener !== window) return;
      if (sender !== this.#window) {
        this.#window = sender;
        this.#send();
      }
      if (data.key) onKey(data.key);
    };
    addEventListener("message", onMessage, { signal });
  }

  #send(): void {
    this.#window?.postMessage(this.#html, this.#targetOrigin);
  }
}
