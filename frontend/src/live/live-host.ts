// The static site with a runtime. The app's pages replace the course's front card, and cards can
// request any run. If the runtime fails, the site behaves as one without it, and says why.

import { renderButton } from "../course/buttons.ts";
import { formatCardParams } from "../course/links.ts";
import { SiteHost } from "../course/site-host.ts";
import { getCardKey } from "../course/state.ts";
import { el } from "../dom.ts";
import type { RunRequest } from "../host.ts";
import type { CourseRequest, LiveSitePayload, RunScene } from "../payload.ts";
import { RuntimeClient } from "./client.ts";
import type { RuntimeStatus, WorkerRequest } from "./messages.ts";
import { PageView } from "./page-view.ts";
import { StatusIndicator } from "./status.ts";
import "./live.css";

const WARM_UP_REQUEST: WorkerRequest = { kind: "page", query: "", actions: [{ text: "Hello" }] };

export class LiveHost extends SiteHost {
  declare evaluateCalculator: ((fields: Record<string, string>) => void) | undefined;
  declare openPage: ((page: CourseRequest["page"]) => void) | undefined;
  readonly #site: LiveSitePayload;
  readonly #client: RuntimeClient;
  readonly #pageView: PageView;
  readonly #indicator = new StatusIndicator();
  readonly #notice = el(".course.runtime-notice");
  readonly #content = el("div");
  readonly #isStored = this.canRequest as (request: RunRequest) => boolean;
  #hasFailed = false;

  constructor(parent: HTMLElement, site: LiveSitePayload) {
    super(parent, site);
    this.#site = site;
    this.#client = new RuntimeClient(site.runtime, (status) => this.#handleStatus(status));
    const chapter = site.outline.findIndex(({ role }) => role === "lesson");
    const lessonsUrl = this.getCardUrl(formatCardParams(site.outline, { chapter, card: 0 }));
    this.#pageView = new PageView(site, this.#client, lessonsUrl, this.#renderFooter());
    // The footer opens the course's dialog while the rest of the course is detached.
    const dialogHost = el(".course.dialog-host", {}, this.runner.root.querySelector("dialog"));
    parent.replaceChildren(this.#notice, this.#content, dialogHost, this.#indicator.root);
    // The course offers an action only while its method is defined.
    Object.defineProperties(this, {
      canRequest: { get: () => (this.#isCardLive ? undefined : this.#isStored) },
      evaluateCalculator: { get: () => (this.#hasFailed ? undefined : this.#evaluateCalculator) },
      openPage: { get: () => (this.#isCardLive ? this.#openPage : undefined) },
    });
  }

  override start(): void {
    document.addEventListener("keydown", (event) => {
      if (!this.#pageView.root.isConnected) return;
      this.#pageView.handleKey(event);
      event.stopImmediatePropagation(); // Page Down must not turn the course's cards
    });
    super.start();
    this.#client.start();
  }

  override reportPosition(): void {
    const { state, root } = this.runner;
    const query = location.hash.slice(1);
    const isFront = state.location.chapter === 0 && !state.isDeck;
    const isCourseUrl = new URLSearchParams(query).has("lesson");
    if (!isFront || this.#hasFailed) {
      if (!root.isConnected) {
        this.#content.replaceChildren(root);
        this.runner.render();
        scrollTo(0, 0);
      }
      super.reportPosition();
      // The link keeps the reader's text, for a later attempt.
      if (isFront && query && !isCourseUrl) history.replaceState(null, "", `#${query}`);
    } else if (isCourseUrl) location.hash = this.#pageView.query;
    else {
      if (!this.#pageView.root.isConnected) this.#content.replaceChildren(this.#pageView.root);
      this.#pageView.open(query);
    }
  }

  override requestRun(request: RunRequest): void {
    const { card, state } = this.runner;
    if (this.#isStored(request)) super.requestRun(request);
    else if (card?.kind === "content") {
      const { view, options } = (state.changedScene ?? card.scene) as RunScene;
      const { model = view.model, changes = {} } = request;
      const card_key = getCardKey(state.location);
      this.#requestScene({ kind: "card_run", card_key, model, options, changes });
    }
  }

  getPageUrl(href: string): string | null {
    const [, path, query] = /^(?:\.?\/)?([^?#]*)(?:\?([^#]*))?/.exec(href) ?? [];
    const params = new URLSearchParams(query);
    params.set("page", path || "start");
    return !this.#hasFailed && this.#site.pages.includes(path || "start") ? `#${params}` : null;
  }

  /** A recording, or a model that the teacher added, has only its stored runs. */
  get #isCardLive(): boolean {
    const { card } = this.runner;
    const scene = card?.kind === "content" ? card.scene : undefined;
    const isRunnable = scene?.kind !== "run" || scene.view.model in this.#site.runtime.models;
    return isRunnable && !this.#hasFailed;
  }

  #evaluateCalculator(fields: Record<string, string>): void {
    const card_key = getCardKey(this.runner.state.location);
    this.#requestScene({ kind: "card_calculator", card_key, fields });
  }

  #openPage(page: CourseRequest["page"]): void {
    const { card, state } = this.runner;
    if (page !== "step_through" || card?.kind !== "content" || !card.setup) {
      location.hash = this.#pageView.query;
      return;
    }
    const { view, options } = (state.changedScene ?? card.scene) as RunScene;
    const { text, reference } = card.setup;
    const params = { page, model: view.model, text, reference, borrowed: "1" };
    location.hash = `${new URLSearchParams({ ...params, what_if: JSON.stringify(options) })}`;
  }

  async #requestScene(request: WorkerRequest): Promise<void> {
    const { location: cardLocation, changedScene } = this.runner.state;
    const response = await this.#client.run(request);
    const { state } = this.runner;
    if (state.location !== cardLocation || state.changedScene !== changedScene) return;
    if (response?.kind === "scene") {
      this.runner.dispatch({ type: "changeScene", scene: response.scene });
    } else if (response?.kind === "error") {
      this.runner.showDialog("This cannot run", el("p", { role: "alert" }, response.message));
    }
  }

  #handleStatus(status: RuntimeStatus): void {
    this.#indicator.update(status);
    if (status.kind === "idle" && !this.#client.hasRun) this.#client.run(WARM_UP_REQUEST);
    if (this.#hasFailed === (status.kind === "failed")) return;
    this.#hasFailed = status.kind === "failed";
    this.#notice.replaceChildren(
      status.kind === "failed" ? this.#renderFailure(status.reason) : "",
    );
    this.runner.navigate(this.runner.state.location);
  }

  #renderFailure(reason: string): Node {
    return el(
      "p.notice",
      { role: "alert" },
      `The model cannot run here, so this is the course with its stored examples. ${reason} `,
      location.protocol !== "file:" && renderButton("Try again", () => this.#client.start()),
    );
  }

  #renderFooter(): Node {
    const note = el(
      "p.note",
      {},
      "The models run in your browser, and your text reaches no server. ",
      el("a", { href: this.#site.runtime.notice_url }, "Licences"),
    );
    return el("footer.course", {}, this.renderFrontActions(), note);
  }
}
