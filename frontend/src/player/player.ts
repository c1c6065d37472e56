// Holds the player's state, runs its timers, and has the panels draw it.

import { requireValue } from "../arrays.ts";
import { replaceKeepingFocus, shrinkToFit } from "../dom.ts";
import type { Host, RunRequest, SubjectCursor } from "../host.ts";
import { flushLayoutReads, queueLayoutRead } from "../layout.ts";
import { createPanels, type Panel } from "../panels/registry.ts";
import type { Cursor, PlayerPayload, RunPayload, StepPayload } from "../payload.ts";
import { Dock } from "./dock.ts";
import { computeShadeScale, computeShades, getMapWeights } from "./maps.ts";
import { attachPartHighlighting, attachTooltip } from "./pointer.ts";
import {
  createState,
  type PlayerAction,
  type PlayerState,
  type RevealMode,
  type RunName,
  reduce,
} from "./state.ts";
import "./styles.ts";

const STEP_DURATION_MS = 1400;
const LONG_OUTPUT_STEP_DURATION_MS = 700;
const REPORT_DELAY_MS = 300;
export const LONG_OUTPUT_STEP_COUNT = 30;
const KEYBOARD_WIDGETS =
  "input, textarea, select, pre, [role=slider], [role=listbox], [role=menu], [role=grid], " +
  "[role=radiogroup], [role=dialog]";

export interface PlayerOptions {
  /** It is the page's main content: its stepper and its what-if result stay in the viewport. */
  isMain?: boolean;
  /** It is one of several players on the page, and ignores the keyboard. */
  isDetached?: boolean;
}

export class Player {
  readonly root: HTMLElement;
  readonly host: Host;
  readonly options: PlayerOptions;
  readonly dock: Dock;
  /** The network component that the user selected. It outlives a payload. */
  selectedPart: string | undefined;
  /** Called on each cursor change by the user, before the host's delayed report. */
  onCursorChange: ((cursor: SubjectCursor) => void) | undefined;
  readonly #tooltip;
  #payload: PlayerPayload | undefined;
  #state: PlayerState | undefined;
  #loadedId: string | undefined;
  #panels: Panel[] = [];
  #shadeScale = 1;
  #renderedSize = "";
  #playTimer: number | undefined;
  #reportTimer: number | undefined;

  constructor(root: HTMLElement, host: Host, options: PlayerOptions = {}) {
    this.root = root;
    this.host = host;
    this.options = options;
    this.dock = new Dock(Boolean(options.isMain));
    this.#tooltip = attachTooltip(root);
    attachPartHighlighting(root);
    root.toggleAttribute("data-detached", Boolean(options.isDetached));
    new ResizeObserver(() => {
      if (root.isConnected && this.#measureSize() !== this.#renderedSize) this.render();
    }).observe(root);
  }

  get payload(): PlayerPayload {
    return requireValue(this.#payload, "content yet");
  }

  get state(): PlayerState {
    return requireValue(this.#state, "content yet");
  }

  get run(): RunPayload {
    return requireValue(this.payload.runs[this.state.run], `run ${this.state.run}`);
  }

  get step(): StepPayload {
    return requireValue(this.run.steps[this.state.step], `step ${this.state.step}`);
  }

  get cursor(): SubjectCursor {
    const { step, run, map } = this.state;
    return { step, run, map, subject: this.payload.subject };
  }

  /** Return the weights of `step` over the source, in the selected map. */
  getWeights(step: StepPayload): number[] {
    return getMapWeights(this.payload.source, step, this.state.map);
  }

  /** Return the opacity that draws each weight of `step`. */
  getShades(step: StepPayload): number[] {
    return computeShades(this.payload.source, this.getWeights(step), this.#shadeScale);
  }

  getPeakPosition(step: StepPayload): number {
    this.getWeights(step);
    return step.peaks[this.state.map] ?? 0;
  }

  /** Display `payload`, and return whether it is new. Only a new payload moves the cursor. */
  load(payload: PlayerPayload, cursor: Cursor, revealMode: RevealMode = null): boolean {
    const isNew = payload.id !== this.#loadedId;
    if (isNew) {
      this.#clearTimers();
      this.#tooltip.hide();
      this.#loadedId = payload.id;
      this.#payload = payload;
      const stepCounts = {
        free: payload.runs.free?.steps.length,
        fed: payload.runs.fed?.steps.length,
      };
      const bounds = { stepCounts, onlyFed: payload.only_fed, maps: payload.maps };
      this.#state = createState(bounds, cursor, revealMode);
      this.root.classList.toggle("pieces", payload.has_pieces);
      this.root.dataset.suspense = revealMode ?? "";
      this.rebuild();
    } else this.#paint();
    if (revealMode === "stepped") document.fonts.ready.then(() => this.fitToViewport());
    return isNew;
  }

  /** Make the next `load` rebuild the panels, even if its payload is the same. */
  invalidate(): void {
    this.#loadedId = undefined;
  }

  rebuild(): void {
    this.dock.clear();
    this.#shadeScale = computeShadeScale(this.payload.source, this.run.steps, this.state.map);
    this.#panels = createPanels(this);
    replaceKeepingFocus(this.root, ...this.#panels.map(({ node }) => node), this.#tooltip.node);
    this.root.dataset.run = this.state.run;
    queueLayoutRead(() => this.#paint());
    this.render();
  }

  render(): void {
    if (!this.#state) return;
    this.root.dataset.step = String(this.state.step);
    this.root.classList.toggle("concealed", this.state.isConcealed);
    for (const panel of this.#panels) panel.show?.(this.step, this.state.step);
    queueLayoutRead(() => {
      this.#renderedSize = this.#measureSize();
    });
    flushLayoutReads();
  }

  /** In the stepped reveal mode, scale the page until the whole output would fit. */
  fitToViewport(): void {
    if (this.#state?.revealMode !== "stepped") return;
    this.root.dataset.suspense = "";
    shrinkToFit(this.root, innerHeight / 30); // a step's explanation may need one more line
    this.root.dataset.suspense = "stepped";
  }

  dispatch(action: PlayerAction): void {
    const previous = this.state;
    const state = reduce(previous, action);
    if (state === previous) return;
    this.#state = state;
    this.#clearTimers();
    this.#tooltip.hide();
    if (state.run !== previous.run || state.map !== previous.map) this.rebuild();
    else this.render();
    if (state.isPlaying) this.#scheduleTick();
    const isAutoplay =
      action.type === "autoplay" || (action.type === "tick" && previous.returnStep !== null);
    if (!isAutoplay) this.#scheduleReport();
  }

  goTo(step: number, run?: RunName): void {
    this.dispatch({ type: "goTo", step, run });
  }

  /** Stop playback, and cancel a pending cursor report. */
  pause(): void {
    if (this.#state?.isPlaying) this.dispatch({ type: "pause" });
    this.#clearTimers();
  }

  canRequest(request: RunRequest): boolean {
    return Boolean(this.host.requestRun) && (this.host.canRequest?.(request) ?? true);
  }

  /** Whether the host can run the model with any options. */
  get isLive(): boolean {
    return this.payload.live && Boolean(this.host.requestRun) && !this.host.canRequest;
  }

  request(request: RunRequest): void {
    this.pause();
    this.#tooltip.hide();
    this.host.requestRun?.({ ...this.cursor, ...request });
  }

  handleKey(event: KeyboardEvent): void {
    const target = event.composedPath()[0];
    const isInside = (selector: string) => target instanceof Element && target.closest(selector);
    const hasModifier = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    if (!this.#state || this.state.revealMode === "held") return;
    if (hasModifier || this.options.isDetached || isInside(KEYBOARD_WIDGETS)) return;
    const [previousKey, nextKey] = this.state.revealMode ? ["PageUp", "PageDown"] : [];
    if (["ArrowLeft", previousKey].includes(event.key)) this.dispatch({ type: "move", offset: -1 });
    else if (["ArrowRight", nextKey].includes(event.key))
      this.dispatch({ type: "move", offset: 1 });
    else if (event.key === " " && !isInside("button, summary, a"))
      this.dispatch({ type: "togglePlay" });
    else return;
    event.preventDefault();
  }

  /** Handle the document's keys and the window's resizes until `signal` aborts. */
  listen(signal?: AbortSignal): void {
    document.addEventListener("keydown", (event) => this.handleKey(event), { signal });
    addEventListener("resize", () => this.fitToViewport(), { signal });
  }

  /** Repaint the canvases, which do not follow a theme change by themselves. */
  #paint(): void {
    for (const panel of this.#panels) panel.paint?.();
  }

  #measureSize(): string {
    return `${this.root.offsetWidth} ${this.root.offsetHeight}`;
  }

  #clearTimers(): void {
    clearTimeout(this.#playTimer);
    clearTimeout(this.#reportTimer);
  }

  #scheduleTick(): void {
    const isLong = this.run.steps.length > LONG_OUTPUT_STEP_COUNT;
    this.#playTimer = window.setTimeout(
      () => (this.root.isConnected ? this.dispatch({ type: "tick" }) : this.pause()),
      isLong ? LONG_OUTPUT_STEP_DURATION_MS : STEP_DURATION_MS,
    );
  }

  #scheduleReport(): void {
    if (!this.root.isConnected) return;
    this.onCursorChange?.(this.cursor);
    this.#reportTimer = window.setTimeout(
      () => this.root.isConnected && this.host.reportCursor?.(this.cursor),
      REPORT_DELAY_MS,
    );
  }
}
