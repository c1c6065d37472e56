import type { Cursor, RunOptions } from "./payload.ts";

/** A cursor, with the `subject` of the payload that it indexes. */
export interface SubjectCursor extends Cursor {
  subject: string;
}

/** A request to run the model again. An absent field keeps its current value. */
export interface RunRequest extends Partial<SubjectCursor> {
  /** What-ifs and search settings to change. Null resets all of them. */
  changes?: Partial<RunOptions> | null;
  /** Another model for the same text. */
  model?: string;
  /** The model of another task. Without `text`, the host loads that task's example. */
  task?: string;
  text?: string;
}

/**
 * The page that embeds a component: the app, the HTML file or the static site. A host answers a
 * request by loading a new payload into the component. It omits the methods that it cannot serve.
 */
export interface Host {
  /** Called once the user has stopped stepping. */
  reportCursor?(cursor: SubjectCursor): void;
  requestRun?(request: RunRequest): void;
  /** Defined by a host that has only stored runs. Panels omit the controls that it rejects. */
  canRequest?(request: RunRequest): boolean;
}
