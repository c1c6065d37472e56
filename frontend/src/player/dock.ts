// Keeps controls in the viewport: one that scrolls out of it is fixed to its bottom edge.

import { el } from "../dom.ts";
import "./dock.css";

const APP_HEADER_MARGIN = "-48px 0px 0px 0px";
const MIN_VISIBLE_RATIO = 0.98;

export class Dock {
  readonly #observer: IntersectionObserver | null;
  readonly #isVisibleBySlot = new Map<HTMLElement, boolean>();

  constructor(isEnabled: boolean) {
    const onIntersection = (entries: IntersectionObserverEntry[]) => {
      for (const { target, intersectionRatio } of entries) {
        const slot = target as HTMLElement;
        if (this.#isVisibleBySlot.has(slot)) {
          this.#isVisibleBySlot.set(slot, intersectionRatio >= MIN_VISIBLE_RATIO);
        }
      }
      this.#update();
    };
    const options = { rootMargin: APP_HEADER_MARGIN, threshold: MIN_VISIBLE_RATIO };
    this.#observer = isEnabled ? new IntersectionObserver(onIntersection, options) : null;
  }

  /** Return a slot that holds `node`, and keeps its size in the layout while `node` is docked. */
  createSlot(node: HTMLElement): HTMLElement {
    const slot = el(".slot", {}, node);
    this.#isVisibleBySlot.set(slot, true);
    this.#observer?.observe(slot);
    return slot;
  }

  clear(): void {
    this.#observer?.disconnect();
    this.#isVisibleBySlot.clear();
  }

  #update(): void {
    const slots = [...this.#isVisibleBySlot];
    const isAnyDocked = slots.some(([, isVisible]) => !isVisible);
    let dockTop = innerHeight;
    for (const [slot, isVisible] of slots) {
      const node = slot.firstElementChild as HTMLElement;
      // A docked what-if result could cover the stepper, so the stepper docks with it.
      const isDocked = slot.isConnected && (node.matches(".stepper") ? isAnyDocked : !isVisible);
      if (isDocked !== node.classList.contains("docked")) {
        slot.style.height = isDocked ? `${slot.offsetHeight}px` : "";
        slot.style.width = isDocked ? `min(100%, ${slot.offsetWidth}px)` : "";
        node.classList.toggle("docked", isDocked);
      }
      if (isDocked) dockTop = Math.min(dockTop, node.getBoundingClientRect().top);
    }
    // The page adds this to its bottom padding, so that the dock never hides its last lines.
    document.documentElement.style.setProperty("--dock-height", `${innerHeight - dockTop}px`);
  }
}
