// The `lesson` and `card` parameters, which the app has in its query and the site after its "#".

import type { CardLocation, Outline } from "./state.ts";

/** Return null if `params` names no known lesson. An invalid card gives the lesson's first. */
export function parseCardParams(outline: Outline, params: URLSearchParams): CardLocation | null {
  const chapter = outline.findIndex(({ id }) => id === params.get("lesson"));
  const questionKeys = outline[chapter]?.question_keys;
  if (!questionKeys) return null;
  const card = Number(params.get("card") ?? 1) - 1;
  return { chapter, card: card in questionKeys ? card : 0 };
}

export function formatCardParams(outline: Outline, { chapter, card }: CardLocation): string {
  return `${new URLSearchParams({ lesson: outline[chapter]?.id ?? "", card: `${card + 1}` })}`;
}

/** Classify a link in a card's text as a card, a page of the app, or any other URL. */
export function resolveLink(outline: Outline, href: string): CardLocation | "app" | "external" {
  if (/^([a-z][a-z\d+.-]*:|\/\/)/i.test(href)) return "external";
  const [, page, query] = /^(?:\.?\/)?(lessons|deck|index\.html|)(?:[?#](.*))?$/.exec(href) ?? [];
  const params = new URLSearchParams(query);
  if (params.has("lesson")) return parseCardParams(outline, params) ?? "app";
  if (page !== "lessons" && page !== "deck") return href.startsWith("#") ? "external" : "app";
  const chapter = outline.findIndex(({ role }) => role === (page === "deck" ? "class" : "lesson"));
  return { chapter, card: 0 };
}
