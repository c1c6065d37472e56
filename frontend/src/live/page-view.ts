// The app's pages on the live site. Python keeps no state: a page is its link plus pending actions.

import { CalculatorView } from "../course/calculator.ts";
import { el, replaceKeepingFocus } from "../dom.ts";
import type { RunRequest, SubjectCursor } from "../host.ts";
import type { LiveSitePayload, PageAction, PageResponse, StartPayload } from "../payload.ts";
import { StartScreen } from "../start/start.ts";
import type { RuntimeClient } from "./client.ts";
import { renderControls } from "./controls.ts";

const MAX_LINK_LENGTH = 60_000; // characters; Safari refuses much longer URLs

function formatPageName(name: string): string {
  return name.replaceAll("_", " ").replace(/^./, (initial) => initial.toUpperCase());
}

export class PageView {
  readonly root = el(".live-page");
  /** The link of the displayed page, without its "#". */
  query = "";
  readonly #site: LiveSitePayload;
  readonly #client: RuntimeClient;
  readonly #tabs = el("nav.player", { "aria-label": "Pages" });
  readonly #content = el("div");
  readonly #screenRoot = el("div");
  readonly #screenFrame = el("div", {}, this.#screenRoot);
  readonly #controls = el("div");
  readonly #screen: StartScreen;
  readonly #lessonsLink: Node;
  #calculator: CalculatorView | undefined;
  #displayed: PageResponse | undefined;
  /** Actions whose result has not arrived. Null if no request is pending. */
  #pendingActions: PageAction[] | null = null;

  constructor(site: LiveSitePayload, client: RuntimeClient, lessonsUrl: string, footer: Node) {
    this.#site = site;
    this.#client = client;
    this.#lessonsLink = el("a", { href: lessonsUrl }, "Lessons");
    this.#screen = new StartScreen(this.#screenRoot, {
      requestRun: (request) => this.#requestRun(request),
      reportCursor: (cursor) => this.#reportCursor(cursor),
    });
    const summary = el("summary", {}, "Examples, model, reference and search settings");
    this.#screenRoot.querySelector("header")?.append(el("details", {}, summary, this.#controls));
    this.root.append(this.#tabs, this.#content, footer);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      if (this.#displayed?.screen?.player) this.#screen.player.rebuild(); // repaints the canvases
    });
  }

  handleKey(event: KeyboardEvent): void {
    const { player } = this.#screen;
    if (player.root.isConnected && !player.root.hidden) player.handleKey(event);
  }

  /** Display the page of the link `query`. The empty link's page is stored in the site. */
  open(query: string): void {
    if (this.#displayed && query === this.query) {
      if (this.#pendingActions) this.#sendActions();
      return;
    }
    const { first_page: firstPage } = this.#site;
    this.query = query;
    this.#pendingActions = null;
    this.#calculator = undefined;
    this.#screen.player.invalidate();
    if (!query) {
      this.#render(firstPage);
      return;
    }
    const text = new URLSearchParams(query).get("text") ?? "";
    const screen = { ...(firstPage.screen as StartPayload), text, task: null, player: null };
    if (!this.#displayed) this.#render({ ...firstPage, screen });
    this.#sendActions();
  }

  #requestRun({ task, text, model, changes, step, run, map }: RunRequest): void {
    if (step === undefined || !run || !map) this.#sendActions({ task, text });
    // A what-if refers to the displayed run, which a pending text or model is about to replace.
    else if (this.#pendingActions?.every((action) => action.cursor) ?? true) {
      this.#sendActions({ model, changes, cursor: { step, run, map } });
    }
  }

  async #reportCursor({ step, run, map }: SubjectCursor): Promise<void> {
    const { query } = this;
    if (!this.#client.isIdle) return;
    const response = await this.#client.run({ kind: "link", query, cursor: { step, run, map } });
    if (response?.kind === "link" && query === this.query) this.#setQuery(response.query, false);
  }

  async #sendActions(...newActions: PageAction[]): Promise<void> {
    // Any new action replaces a pending what-if.
    const keptActions = this.#pendingActions?.filter(({ cursor }) => !cursor) ?? [];
    const actions = [...keptActions, ...newActions];
    this.#pendingActions = actions;
    this.#screenRoot.ariaBusy = "true";
    const textBox = this.#screenRoot.querySelector("textarea") as HTMLTextAreaElement;
    const submittedText = textBox.value;
    const response = await this.#client.run({ kind: "page", query: this.query, actions });
    if (!response || actions !== this.#pendingActions) return;
    this.#pendingActions = null;
    if (response.kind === "page") {
      const isAdjustment = actions.every((action) => action.cursor || action.calculator_fields);
      this.#setQuery(response.query, !isAdjustment);
      const draft = textBox.value;
      this.#render(response);
      if (draft !== submittedText) textBox.value = draft; // typed while the request was pending
    } else if (response.kind === "error") this.#renderError(response.message);
  }

  #setQuery(query: string, addsHistoryEntry: boolean): void {
    this.query = query;
    if (!this.root.isConnected) return;
    const url = query.length > MAX_LINK_LENGTH ? location.pathname : `#${query}`;
    history[addsHistoryEntry && url !== location.hash ? "pushState" : "replaceState"](
      null,
      "",
      url,
    );
  }

  #renderError(message: string): void {
    const page = this.#displayed?.screen ? this.#displayed : this.#site.first_page;
    const screen = { ...(page.screen as StartPayload), messages: [message], autoplay: false };
    this.#render({ ...page, screen });
  }

  #render(response: PageResponse): void {
    const { page, screen, controls, calculator } = response;
    const previous = this.#displayed;
    this.#displayed = response;
    this.root.dataset.page = page;
    const tabs = this.#site.pages.map((name) => {
      const onclick = () => this.#sendActions({ page: name });
      const attributes = { "aria-current": name === page ? "page" : null, "data-focus": name };
      return el("button", { ...attributes, onclick }, formatPageName(name));
    });
    replaceKeepingFocus(this.#tabs, ...tabs, this.#lessonsLink);
    if (calculator) {
      this.#screen.player.pause();
      this.#calculator ??= new CalculatorView(calculator, (fields) =>
        this.#sendActions({ calculator_fields: fields }),
      );
      this.#calculator.update(calculator, true);
      this.#showContent(this.#calculator.root);
    } else if (screen && controls) {
      // Unchanged controls stay, with whatever the reader is typing into them.
      if (JSON.stringify(controls) !== JSON.stringify(previous?.controls)) {
        const form = renderControls(controls, (...actions) => this.#sendActions(...actions));
        replaceKeepingFocus(this.#controls, form);
      }
      // The first screen's column layout applies only to its own panels.
      const { root: playerRoot } = this.#screen.player;
      const playerParent = page === "start" ? this.#screenRoot : this.#screenFrame;
      if (playerRoot.parentNode !== playerParent) playerParent.append(playerRoot);
      this.#showContent(this.#screenFrame);
      if (screen.messages.length) this.#screen.player.invalidate(); // resets a rejected control
      this.#screen.load(screen);
    }
  }

  #showContent(content: HTMLElement): void {
    if (!this.#content.contains(content)) this.#content.replaceChildren(content);
  }
}
