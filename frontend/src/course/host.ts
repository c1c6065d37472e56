import type { Host } from "../host.ts";
import type { CourseRequest } from "../payload.ts";

/** The app or the static site. An absent method is an action that the course does not offer. */
export interface CourseHost extends Host {
  /** Called after every move. The host supplies missing cards with `runner.receiveCards`. */
  reportPosition(): void;
  /** Switch between the lessons and the deck. */
  setDeck(isDeck: boolean): void;
  /** Return the URL of the card that `formatCardParams` encoded. */
  getCardUrl(params: string): string;
  /** Return the URL for a card's relative link to a page of the app, or null if there is none. */
  getPageUrl?(href: string): string | null;
  openPage?(page: CourseRequest["page"]): void;
  /** The host answers with a `changeScene` action. */
  evaluateCalculator?(fields: Record<string, string>): void;
  /** Return the content below the text of the front chapter's card. */
  renderFrontActions?(): Node;
}
