// Fits a slide to the window. At a scale of 1 the host's root font size is 18 px at 1366x768.

import { isPhone } from "../dom.ts";

const SCALES = [1.1, 1, 0.94, 0.88, 0.82, 0.76, 0.7, 0.62, 0.54];
/** The card's text is beside the scene, or above it if the scene needs the whole width. */
const LAYOUTS = ["beside", "above"];

function isOverflowing(root: HTMLElement): boolean {
  const isTooWide = (box: Element) => box.scrollWidth > box.clientWidth + 1;
  return (
    root.getBoundingClientRect().bottom > innerHeight ||
    [...root.querySelectorAll(".table, .equations, .heads .grid, .circuit > *")].some(isTooWide)
  );
}

/** Select the largest scale at which a layout needs no scrolling. A phone scrolls instead. */
export function fitSlide(root: HTMLElement): void {
  if (isPhone()) return;
  for (const scale of SCALES) {
    document.documentElement.style.setProperty("--player-scale", `${scale}`);
    for (const layout of scale > 1 ? LAYOUTS.slice(0, 1) : LAYOUTS) {
      root.dataset.layout = layout;
      if (!isOverflowing(root)) return;
    }
  }
}
