// Responses to hovering, tapping and keyboard focus that all panels share.

import { el, flattenChildren, tooltipByElement } from "../dom.ts";

/** Show the nearest `tip` of the element that is hovered, tapped or focused. */
export function attachTooltip(root: HTMLElement): { node: HTMLElement; hide(): void } {
  const node = el(".tip", { role: "tooltip", hidden: "" });
  const hide = () => {
    node.hidden = true;
  };

  function show(event: MouseEvent | FocusEvent): void {
    const owner = event.composedPath().find((target) => tooltipByElement.has(target));
    const isPointer = event instanceof MouseEvent && (event.type !== "click" || event.detail > 0);
    const isShown =
      owner instanceof Element &&
      owner.isConnected &&
      !root.matches(".concealed") &&
      (isPointer || owner.matches(":focus-visible"));
    node.hidden = !isShown;
    if (!isShown) return;
    node.replaceChildren(...flattenChildren(tooltipByElement.get(owner)?.(event)));
    const { left, bottom } = owner.getBoundingClientRect();
    const [x, y] = isPointer ? [event.clientX, event.clientY] : [left, bottom];
    const fitsBelow = y + 24 + node.offsetHeight < innerHeight;
    node.style.left = `${Math.max(8, Math.min(x - 24, innerWidth - node.offsetWidth - 16))}px`;
    node.style.top = `${Math.max(8, fitsBelow ? y + 20 : y - 20 - node.offsetHeight)}px`;
  }

  root.addEventListener("pointermove", (event) => event.pointerType === "mouse" && show(event));
  // A click arrives here after the target's own handler, which may have changed the step.
  root.addEventListener("click", show);
  root.addEventListener("focusin", show);
  root.addEventListener("pointercancel", hide); // a touch has become a scroll
  root.addEventListener("focusout", hide);
  root.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
  return { node, hide };
}

/** Hovering over a symbol or a network component highlights all elements of that component. */
export function attachPartHighlighting(root: HTMLElement): void {
  let highlighted: Element[] = [];
  function highlightPart(name?: string | null): void {
    for (const node of highlighted) node.removeAttribute("data-lit");
    highlighted = name ? [...root.querySelectorAll(`[data-part="${CSS.escape(name)}"]`)] : [];
    for (const node of highlighted) node.setAttribute("data-lit", "");
  }
  root.addEventListener("pointerover", ({ target }) =>
    highlightPart((target as Element).closest("[data-part]")?.getAttribute("data-part")),
  );
  root.addEventListener("pointerleave", () => highlightPart());
}
