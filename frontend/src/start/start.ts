// The first screen: a task, a text, the outputs with and without a pointer, and one picture.

import { el, replaceKeepingFocus } from "../dom.ts";
import type { Host, RunRequest } from "../host.ts";
import type { ModelChoice, StartPayload } from "../payload.ts";
import { Player } from "../player/player.ts";
import "./start.css";

export class StartScreen {
  readonly player: Player;
  readonly #root: HTMLElement;
  readonly #host: Host;
  readonly #tasks = el(".toggle.tasks", { role: "group", "aria-label": "Task" });
  readonly #outputName = el("span");
  readonly #messages = el(".messages");
  readonly #form: HTMLFormElement;
  readonly #textBox: HTMLTextAreaElement;
  /** The latest text of each task that the user has left. */
  readonly #textByTask = new Map<string, string>();
  #payload: StartPayload | undefined;

  constructor(root: HTMLElement, host: Host) {
    this.#root = root;
    this.#host = host;
    this.player = new Player(el(".player"), host, { isMain: true });
    this.#textBox = el("textarea", {
      "aria-label": "Text",
      placeholder: "Type a sentence with your own name in it",
      dir: "auto",
      rows: 1,
      enterkeyhint: "go",
      spellcheck: false,
      oninput: () => this.#resizeTextBox(),
      onkeydown: (event) => {
        if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
        event.preventDefault();
        this.#form.requestSubmit();
      },
    });
    const onsubmit = (event: Event) => {
      event.preventDefault();
      this.#submitText();
    };
    const field = el(
      ".field",
      {},
      this.#textBox,
      el("span.invitation", {}, "Try your own name"),
      el("button.submit", {}, "Run"),
    );
    this.#form = el("form", { onsubmit }, this.#tasks, field);
    const title = el(
      "h1",
      {},
      "This network writes ",
      this.#outputName,
      " word by word: it ",
      el("span.generate", {}, "generates"),
      " each word from its vocabulary, or ",
      el("span.copy", {}, "copies"),
      " it from the text.",
    );
    root.classList.add("start");
    root.append(el("header.player", {}, title, this.#form, this.#messages), this.player.root);
    new ResizeObserver(() => requestAnimationFrame(() => this.#resizeTextBox())).observe(root);
  }

  load(payload: StartPayload): void {
    const previous = this.#payload;
    this.#payload = payload;
    this.#root.ariaBusy = "false";
    this.#outputName.textContent = payload.task ? `a ${payload.task.toLowerCase()}` : "its output";
    // An unchanged text must not overwrite what the user is typing.
    if (payload.text !== previous?.text) this.#textBox.value = payload.text;
    this.#form.hidden = !payload.is_editable || !this.#host.requestRun;
    this.#resizeTextBox();
    replaceKeepingFocus(this.#tasks, ...payload.tasks.map((task) => this.#renderTask(task)));
    this.#messages.replaceChildren(
      ...payload.messages.map((text) => el("p.notice", { role: "alert" }, text)),
    );
    this.player.root.hidden = !payload.player;
    if (!payload.player || !payload.cursor) {
      this.player.pause();
      this.player.invalidate();
    } else if (this.player.load(payload.player, payload.cursor) && payload.autoplay)
      this.#autoplay();
  }

  #autoplay(): void {
    if (!matchMedia("(prefers-reduced-motion: reduce)").matches)
      this.player.dispatch({ type: "autoplay" });
  }

  #renderTask({ label, model }: ModelChoice): HTMLElement {
    const currentTask = this.#payload?.task;
    const onclick = () => {
      if (label === currentTask) return;
      // The text of a model that has no task is kept under the first task.
      const textOwner = currentTask ?? this.#payload?.tasks[0]?.label;
      if (textOwner) this.#textByTask.set(textOwner, this.#textBox.value);
      this.#request({ task: model, text: this.#textByTask.get(label) });
    };
    return el(
      "button",
      { type: "button", "aria-pressed": label === currentTask, "data-focus": model, onclick },
      label,
    );
  }

  #submitText(): void {
    this.#textBox.blur(); // gives the arrow keys to the player, and closes a phone's keyboard
    const text = this.#textBox.value;
    if (text !== this.#payload?.text) this.#request({ text });
    else if (this.#payload.player) this.#autoplay();
  }

  #request(request: RunRequest): void {
    this.player.pause();
    this.#root.ariaBusy = "true";
    this.#host.requestRun?.(request);
  }

  #resizeTextBox(): void {
    this.#textBox.style.height = "auto";
    this.#textBox.style.height = `${this.#textBox.scrollHeight}px`;
  }
}
