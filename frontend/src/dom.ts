// Element construction. A string child becomes a text node; only `parseMarkup` parses HTML.

export type Child = Node | string | number | false | null | undefined | readonly Child[];
export type TooltipContent = (event: Event) => Child[];

type EventHandlers = {
  [Name in keyof HTMLElementEventMap as `on${Name}`]?:
    | ((event: HTMLElementEventMap[Name]) => unknown)
    | null;
};
/** Attributes, CSS variables ("--name"), event handlers and a tooltip. Null values are skipped. */
export type Properties = EventHandlers & { tip?: TooltipContent | null; [name: string]: unknown };
type ElementOf<Selector extends string> = Selector extends `${infer Tag}.${string}`
  ? ElementOf<Tag>
  : Selector extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[Selector]
    : HTMLElement;

export const tooltipByElement = new WeakMap<EventTarget, TooltipContent>();

/** Flatten `children`, and drop those that render nothing. */
export function flattenChildren(...children: Child[]): (Node | string)[] {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return flattenChildren(...child);
    if (typeof child === "number") return String(child);
    return child ? (child as Node | string) : [];
  });
}

function populateElement(
  node: HTMLElement | SVGElement,
  classes: string[],
  properties: Properties,
  children: Child[],
): void {
  if (classes.length) node.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined || value === null) continue;
    if (name === "tip") tooltipByElement.set(node, value as TooltipContent);
    else if (name.startsWith("on")) Object.assign(node, { [name]: value });
    else if (name.startsWith("--")) node.style.setProperty(name, String(value));
    else node.setAttribute(name, String(value));
  }
  node.append(...flattenChildren(children));
}

/** Create an element: `el("td.number", { tip, onclick, "--share": 0.5 }, "text", otherNode)`. */
export function el<Selector extends string>(
  selector: Selector,
  properties: Properties = {},
  ...children: Child[]
): ElementOf<Selector> {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  populateElement(node, classes, properties, children);
  return node as ElementOf<Selector>;
}

export function svg(selector: string, properties: Properties = {}, ...children: Child[]) {
  const [tag = "g", ...classes] = selector.split(".");
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  populateElement(node, classes, properties, children);
  return node;
}

/** Parse HTML that Python generated, with all user text escaped. */
export function parseMarkup(html: string): DocumentFragment {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** Like `replaceChildren`, but a node that stays is not detached, and so keeps its layout. */
function updateChildren(parent: Element, nodes: Node[]): void {
  for (const child of [...parent.childNodes]) if (!nodes.includes(child)) child.remove();
  for (const [i, node] of nodes.entries()) {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  }
}

/** Replace the children of `parent`. The focus moves to the node with the same `data-focus`. */
export function replaceKeepingFocus(
  parent: Element,
  ...nodes: (Node | false | null | undefined)[]
): void {
  const active = (parent.getRootNode() as Document | ShadowRoot).activeElement;
  const focusKey = parent.contains(active) && active?.getAttribute("data-focus");
  const isEdited = active instanceof HTMLInputElement && active.value !== active.defaultValue;
  const edited = focusKey && isEdited ? active : null;
  const onchange = edited?.onchange ?? null;
  if (edited) edited.onchange = null; // removing the input would submit its partial value
  updateChildren(
    parent,
    nodes.filter((node) => node instanceof Node),
  );
  const successor =
    focusKey && parent.querySelector<HTMLElement>(`[data-focus="${CSS.escape(focusKey)}"]`);
  if (edited) {
    edited.onchange = onchange;
    if (successor instanceof HTMLInputElement && successor !== edited) {
      successor.value = edited.value;
    }
  }
  if (successor) successor.focus({ preventScroll: true });
}

/** Render a token with its own text direction. An out-of-vocabulary token is outlined. */
export const renderWord = (text: string, isUnknown = false) =>
  el(isUnknown ? "bdi.word.unknown" : "bdi.word", {}, text);

/** Render a bar whose two segments are fractions of its full width. */
export const renderBar = (generated: number, copied: number, properties: Properties = {}) =>
  el(
    "span.bar",
    properties,
    el("span.generated", { "--size": generated }),
    el("span.copied", { "--size": copied }),
  );

export const renderHeading = (...children: Child[]) => el("h2", {}, children);

const currentByList = new WeakMap<readonly Element[], Element | undefined>();

/** Set `aria-current` on `nodes[index]` alone. An index out of range clears it. */
export function markCurrent(nodes: readonly Element[], index: number): void {
  const previous = currentByList.get(nodes);
  if (previous === nodes[index]) return;
  previous?.removeAttribute("aria-current");
  nodes[index]?.setAttribute("aria-current", "step");
  currentByList.set(nodes, nodes[index]);
}

/** Set a CSS variable in steps of 0.005, so that few of an article's tokens change per step. */
export function setRoundedVariable(node: HTMLElement, name: string, value: number): void {
  const rounded = Math.round(value * 200) / 200;
  if (Number(node.style.getPropertyValue(name)) !== rounded) {
    node.style.setProperty(name, String(rounded));
  }
}

export const isPhone = () => innerWidth <= 760;

/** Reduce `--player-scale` until `node` ends `margin` pixels above the viewport's bottom. */
export function shrinkToFit(node: Element, margin: number): void {
  for (let scale = 1; scale > 0.4; scale -= 0.03) {
    document.documentElement.style.setProperty("--player-scale", String(scale));
    const isTooWide = [...node.querySelectorAll(".table, .equations, .heads .grid")].some(
      (box) => box.scrollWidth > box.clientWidth + 1,
    );
    if (!isTooWide && node.getBoundingClientRect().bottom + margin <= innerHeight) break;
  }
}
