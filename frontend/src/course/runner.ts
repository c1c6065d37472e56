// Draws the course's state, and turns input into actions. The app and the static site share it.

import { type Child, el, renderHeading, replaceKeepingFocus } from "../dom.ts";
import type { Host, RunRequest } from "../host.ts";
import type { CardPayload, ContentCard, ModelSetup, RunScene } from "../payload.ts";
import { Player } from "../player/player.ts";
import { ANSWERS_STORAGE_KEY, readAnswers, writeAnswers } from "./answer-storage.ts";
import { renderButton } from "./buttons.ts";
import { CalculatorView } from "./calculator.ts";
import { renderCardText, renderNavigation } from "./card-text.ts";
import { renderEndingScene, renderEndingText } from "./contents.ts";
import { fitSlide } from "./deck.ts";
import type { CourseHost } from "./host.ts";
import { SpeakerNotes } from "./speaker-notes.ts";
import {
  type CardLocation,
  type CourseAction,
  type CourseState,
  type Direction,
  getCardKey,
  getChapter,
  isRevealed,
  reduceCourse,
} from "./state.ts";
import { renderToolbar } from "./toolbar.ts";
import "./course.css";
import "./deck.css";

const DIRECTION_BY_KEY: Record<string, Direction> = { PageDown: 1, PageUp: -1 };

function renderAlert(message: string): Node {
  return el("p.notice", { role: "alert" }, message);
}

function renderInputTexts({ text, reference }: ModelSetup): Node {
  const sections = Object.entries({ Text: text, Reference: reference }).map(
    ([title, value]) =>
      value && el("section", {}, renderHeading(title), el("p.input-text", { dir: "auto" }, value)),
  );
  return el(".player", {}, sections);
}

export class CourseRunner {
  readonly root: HTMLElement;
  readonly host: CourseHost;
  readonly notes = new SpeakerNotes();
  readonly cards: Record<string, CardPayload> = {};
  #state: CourseState;
  #isStorageWritable = true;
  #viewId = "";
  #calculator: CalculatorView | null = null;
  readonly #player: Player;
  readonly #toolbar = el("header");
  readonly #text = el("article");
  readonly #scene = el(".scene");
  readonly #dialog = el("dialog");

  constructor(root: HTMLElement, state: CourseState, host: CourseHost) {
    this.root = root;
    this.host = host;
    this.#state = state;
    this.#player = new Player(el(".player"), this.#createPlayerHost());
    this.#dialog.onclick = ({ target }) => {
      if (target === this.#dialog) this.#dialog.close();
    };
    root.append(this.#toolbar, el(".stage", {}, this.#text, this.#scene), this.#dialog);
    this.#loadAnswers();
  }

  get state(): CourseState {
    return this.#state;
  }

  get card(): CardPayload | undefined {
    return this.cards[getCardKey(this.#state.location)];
  }

  dispatch(action: CourseAction): void {
    this.#loadAnswers(); // another tab may have answered first
    const previous = this.#state;
    const state = reduceCourse(previous, action);
    this.#state = state;
    if (state.answers !== previous.answers) this.#isStorageWritable = writeAnswers(state.answers);
    if (action.type === "changeScene") {
      this.render();
      return;
    }
    if (action.type !== "moveCursor") {
      const hasMoved = state.location !== previous.location;
      if (hasMoved) this.#calculator = null;
      this.#player.pause();
      this.#dialog.close();
      this.render();
      if (hasMoved && this.root.getBoundingClientRect().top < 0) this.root.scrollIntoView();
    }
    this.host.reportPosition();
  }

  navigate(location: CardLocation, isDeck = this.#state.isDeck): void {
    this.dispatch({ type: "navigate", location: { ...location }, isDeck });
  }

  receiveCards(cards: Record<string, CardPayload>): void {
    Object.assign(this.cards, cards);
    if (getCardKey(this.#state.location) in cards) this.render();
  }

  showDialog(title: string, ...content: Child[]): void {
    const close = renderButton("Close", () => this.#dialog.close());
    const section = el("section", {}, el(".top", {}, renderHeading(title), close), content);
    this.#dialog.replaceChildren(el(".player", {}, section));
    if (!this.#dialog.open) this.#dialog.showModal();
  }

  /** Handle keys, resizing and other tabs' answers, until `signal` aborts. */
  listen(signal?: AbortSignal): void {
    const onStorage = ({ key }: StorageEvent) => {
      if (key !== ANSWERS_STORAGE_KEY) return;
      this.#loadAnswers();
      this.render();
    };
    document.addEventListener("keydown", (event) => this.#handleKey(event), { signal });
    addEventListener("storage", onStorage, { signal });
    addEventListener("resize", () => this.#fit(), { signal });
    this.notes.listen(
      (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true })),
      signal,
    );
    document.fonts.ready.then(() => this.#fit());
  }

  render(): void {
    const { state, card, root } = this;
    root.setAttribute("aria-busy", `${!card}`);
    if (!card) return;
    const chapter = getChapter(state);
    const phase = isRevealed(state) ? "revealed" : "asking";
    root.classList.toggle("deck", state.isDeck);
    root.dataset.role = chapter.role;
    root.dataset.position = `${chapter.id} ${state.location.card + 1} ${phase}`;
    replaceKeepingFocus(this.#toolbar, ...renderToolbar(this));
    if (card.kind === "content") {
      replaceKeepingFocus(this.#text, ...renderCardText(this, card));
      this.#renderScene(card);
      this.notes.show(card.text.title, card.text);
    } else {
      const text = card.kind === "ending" ? renderEndingText(this) : [renderAlert(card.message)];
      replaceKeepingFocus(this.#text, ...text, renderNavigation(this));
      this.#scene.replaceChildren(card.kind === "ending" ? renderEndingScene(this) : "");
      this.notes.show(chapter.title, null);
    }
    this.#fit();
  }

  #renderScene(card: ContentCard): void {
    const revealed = isRevealed(this.#state);
    const scene = (revealed && this.#state.changedScene) || card.scene;
    const warnings = card.text.warnings.map(renderAlert);
    if (scene.kind === "calculator") {
      const submit = this.host.evaluateCalculator?.bind(this.host);
      this.#calculator ??= new CalculatorView(scene, submit);
      this.#calculator.update(scene, revealed);
      replaceKeepingFocus(this.#scene, ...warnings, this.#calculator.root);
      return;
    }
    const setup = card.setup as ModelSetup;
    if (!revealed && !setup.panels_before_answer.length) {
      this.#scene.replaceChildren(...warnings, renderInputTexts(setup));
      return;
    }
    const initialScene = card.scene as RunScene;
    const view = {
      ...scene.view,
      ...(!revealed && { panels: setup.panels_before_answer, lacking: [] }),
      id: `${getCardKey(this.#state.location)} ${revealed} ${scene.view.id}`,
      glossary: { ...initialScene.view.glossary, ...scene.view.glossary },
    };
    replaceKeepingFocus(this.#scene, ...warnings, this.#player.root);
    if (view.id !== this.#viewId) this.#player.selectedPart = setup.glossary_key;
    this.#viewId = view.id;
    const cursor = (revealed && this.#state.cursor) || initialScene.cursor;
    this.#player.load(view, cursor, revealed ? null : "held");
  }

  #createPlayerHost(): Host {
    const { host } = this;
    return {
      reportCursor: ({ step, run, map }) =>
        this.dispatch({ type: "moveCursor", cursor: { step, run, map } }),
      get canRequest() {
        return host.canRequest?.bind(host);
      },
      requestRun: (request: RunRequest) => {
        const { step = 0, run = "free", map = "attention" } = request;
        this.#state = reduceCourse(this.#state, { type: "moveCursor", cursor: { step, run, map } });
        host.requestRun?.(request);
      },
    };
  }

  #loadAnswers(): void {
    const answers = this.#isStorageWritable && readAnswers();
    if (answers) this.#state = reduceCourse(this.#state, { type: "loadAnswers", answers });
  }

  #fit(): void {
    delete this.root.dataset.layout;
    if (!this.#state.isDeck) return;
    fitSlide(this.root);
    if (this.#player.root.isConnected) this.#player.render();
  }

  #handleKey(event: KeyboardEvent): void {
    if (this.#dialog.open || event.altKey || event.ctrlKey || event.metaKey) return;
    const direction = DIRECTION_BY_KEY[event.key];
    if (direction) {
      event.preventDefault();
      this.dispatch({ type: "page", direction });
    } else if (this.#player.root.isConnected) this.#player.handleKey(event);
  }
}
