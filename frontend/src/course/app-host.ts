// The Streamlit app as the host of the course and the calculator.

import type { Component } from "../app/streamlit.ts";
import { el } from "../dom.ts";
import type { RunRequest } from "../host.ts";
import type {
  AppCoursePayload,
  CalculatorPayload,
  CourseRequest,
  ReaderReport,
} from "../payload.ts";
import { CalculatorView } from "./calculator.ts";
import type { CourseHost } from "./host.ts";
import { CourseRunner } from "./runner.ts";
import { createState, getCardKey, isRevealed, type Scene } from "./state.ts";

function getSceneId(scene: Scene | null): string {
  return scene?.kind === "run" ? scene.view.id : JSON.stringify(scene);
}

class AppHost implements CourseHost {
  readonly runner: CourseRunner;
  #component: Component<AppCoursePayload>;
  #listeners: AbortController | null = null;

  constructor(component: Component<AppCoursePayload>) {
    const { outline, is_deck: isDeck, position } = component.data;
    const { chapter, card, is_revealed: wasRevealed, cursor } = position;
    const state = createState(outline, {
      isDeck,
      location: { chapter, card },
      wasRevealed,
      cursor,
    });
    this.#component = component;
    this.runner = new CourseRunner(component.parentElement.appendChild(el(".course")), state, this);
  }

  /** Apply the data of a Streamlit rerun. Return the function that removes the listeners. */
  update(component: Component<AppCoursePayload>): () => void {
    const { runner } = this;
    const { cards, position, changed_scene: scene } = component.data;
    this.#component = component;
    const isCurrent = getCardKey(position) === getCardKey(runner.state.location);
    if (isCurrent && getSceneId(scene) !== getSceneId(runner.state.changedScene)) {
      runner.dispatch({ type: "changeScene", scene });
    }
    runner.receiveCards(cards);
    if (!this.#listeners || !runner.card) this.reportPosition();
    this.#listeners?.abort();
    const listeners = new AbortController();
    this.#listeners = listeners;
    runner.listen(listeners.signal);
    return () => listeners.abort();
  }

  reportPosition(): void {
    // Streamlit ignores a value that equals the last one, so each report has a timestamp.
    this.#component.setStateValue("reader", { ...this.#getReport(), time: performance.now() });
  }

  requestRun({ changes = {}, model }: RunRequest): void {
    this.#send({ changes, model });
  }

  openPage(page: CourseRequest["page"]): void {
    this.#send({ page });
  }

  setDeck(isDeck: boolean): void {
    this.openPage(isDeck ? "deck" : "lessons");
  }

  getCardUrl(params: string): string {
    return `lessons?${params}`;
  }

  getPageUrl(href: string): string {
    return href;
  }

  evaluateCalculator(fields: Record<string, string>): void {
    this.#send({ calculator_fields: fields });
  }

  #getReport(): ReaderReport {
    const { state, cards } = this.runner;
    return {
      ...state.location,
      is_revealed: isRevealed(state),
      cursor: state.cursor,
      loaded_cards: Object.keys(cards),
    };
  }

  #send(request: Partial<CourseRequest>): void {
    this.#component.setTriggerValue("request", { ...request, reader: this.#getReport() });
  }
}

// Streamlit calls a mount function again on every rerun, with the same parent element.
const hosts = new WeakMap<Node, AppHost>();
const calculators = new WeakMap<Node, CalculatorView>();

export function mountCourse(component: Component<AppCoursePayload>): () => void {
  const host = hosts.get(component.parentElement) ?? new AppHost(component);
  hosts.set(component.parentElement, host);
  return host.update(component);
}

export function mountCalculator(component: Component<CalculatorPayload>): void {
  const { parentElement, data, setTriggerValue } = component;
  let calculator = calculators.get(parentElement);
  if (!calculator) {
    calculator = new CalculatorView(data, (fields) => setTriggerValue("fields", fields));
    calculators.set(parentElement, calculator);
    parentElement.append(calculator.root);
  }
  calculator.update(data, true);
}
