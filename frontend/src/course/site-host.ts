// The static site as the course's host. Cards are script files, which also load from file://.

import { el } from "../dom.ts";
import type { RunRequest } from "../host.ts";
import type { CardPayload, ChapterOutline, RunScene, SitePayload } from "../payload.ts";
import { renderTile } from "./buttons.ts";
import type { CourseHost } from "./host.ts";
import { formatCardParams, parseCardParams } from "./links.ts";
import { CourseRunner } from "./runner.ts";
import { type CardLocation, createState, findAdjacentCard, getCardKey } from "./state.ts";
import { findStoredRun } from "./stored-runs.ts";

declare global {
  /** Each card file calls this with its key and its gzipped, base64-encoded JSON. */
  var ptrgenCard: (key: string, encoded: string) => void;
}

function decodeCard(encoded: string): Promise<CardPayload> {
  const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

/** Serves precomputed runs only. A subclass with a model unsets `canRequest` and overrides `requestRun`. */
export class SiteHost implements CourseHost {
  canRequest: CourseHost["canRequest"] = (request) => this.#findRun(request) !== undefined;
  readonly runner: CourseRunner;
  readonly #site: SitePayload;
  readonly #requestedKeys = new Set<string>();
  #historyChapter = 0;

  constructor(parent: HTMLElement, site: SitePayload) {
    this.#site = site;
    const root = parent.appendChild(el(".course"));
    this.runner = new CourseRunner(root, createState(site.outline), this);
  }

  start(): void {
    globalThis.ptrgenCard = async (key, encoded) =>
      this.runner.receiveCards({ [key]: await decodeCard(encoded) });
    addEventListener("hashchange", () => this.#navigateToUrl());
    const darkTheme = matchMedia("(prefers-color-scheme: dark)");
    darkTheme.addEventListener("change", () => this.runner.render());
    this.#navigateToUrl();
    this.runner.listen();
  }

  reportPosition(): void {
    const { state } = this.runner;
    const params = formatCardParams(state.outline, state.location);
    const isFront = state.location.chapter === 0 && !state.isDeck;
    const hash = isFront ? "" : `#${params}${state.isDeck ? "&deck=1" : ""}`;
    if (hash !== location.hash) {
      // One history entry per chapter, so that Back does not step through every card.
      const method = state.location.chapter === this.#historyChapter ? "replaceState" : "pushState";
      history[method](null, "", hash || location.pathname);
    }
    this.#historyChapter = state.location.chapter;
    this.#loadCard(state.location);
    this.#loadCard(findAdjacentCard(state, 1) ?? state.location);
  }

  setDeck(isDeck: boolean): void {
    this.runner.navigate(this.runner.state.location, isDeck);
  }

  getCardUrl(params: string): string {
    return `#${params}`;
  }

  requestRun(request: RunRequest): void {
    const scene = this.#findRun(request);
    if (scene) this.runner.dispatch({ type: "changeScene", scene });
  }

  renderFrontActions(): Node {
    const openChapter = (role: ChapterOutline["role"]) => () => {
      const chapter = this.#site.outline.findIndex((outline) => outline.role === role);
      this.runner.navigate({ chapter, card: 0 }, role === "class");
    };
    return el(
      ".tiles",
      {},
      renderTile("Learn", "Short lessons, from softmax to Transformers.", openChapter("lesson")),
      renderTile("Explore", "A gallery of examples, each with what-ifs.", openChapter("gallery")),
      renderTile("Teach", "A class as a deck, with speaker notes.", openChapter("class")),
      renderTile("Get the app", "How to run ptrgen on your computer.", () => this.#showSetup()),
    );
  }

  #findRun(request: RunRequest): RunScene | undefined {
    const { card, state } = this.runner;
    if (card?.kind !== "content" || card.scene.kind !== "run") return undefined;
    const current = (state.changedScene ?? card.scene) as RunScene;
    return findStoredRun([card.scene, ...card.stored_runs], current, request);
  }

  #navigateToUrl(): void {
    const params = new URLSearchParams(location.hash.slice(1));
    const target = parseCardParams(this.#site.outline, params) ?? { chapter: 0, card: 0 };
    this.#historyChapter = target.chapter;
    this.runner.navigate(target, params.has("deck"));
  }

  #loadCard(cardLocation: CardLocation): void {
    const key = getCardKey(cardLocation);
    if (this.#requestedKeys.has(key)) return;
    this.#requestedKeys.add(key);
    const onerror = () => {
      this.#requestedKeys.delete(key);
      if (key !== getCardKey(this.runner.state.location)) return;
      const advice = "Check the connection, and that the directory “cards” is beside this page.";
      this.runner.showDialog("This card did not load", el("p", {}, advice));
    };
    document.head.append(el("script", { src: `cards/${key}.js?${this.#site.version}`, onerror }));
  }

  #showSetup(): void {
    const { source_url: href } = this.#site;
    const repository = href ? el("a", { href }, "ptrgen's repository") : "ptrgen's repository";
    this.runner.showDialog(
      "Get the app",
      el("p", {}, "The app runs your own texts and what-ifs, trains models and opens checkpoints."),
      el("p", {}, "With Python 3.15, get a copy of ", repository, ", and run this in it:"),
      el("pre", {}, "python run.py"),
    );
  }
}
