import { el } from "../dom.ts";

export function renderButton(label: string, onclick: () => void, className = "action"): Node {
  return el(`button.${className}`, { onclick, "data-focus": label.replace(/\W/g, "-") }, label);
}

/** A large button that leads to another part of the product. */
export function renderTile(title: string, description: string, onclick: () => void): Node {
  return el("button.tile", { onclick }, el("b", {}, title), el("span", {}, description));
}
