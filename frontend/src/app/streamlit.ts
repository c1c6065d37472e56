// The interface between Streamlit's components and this bundle.

/** The argument that Streamlit passes to a component on every rerun. */
export interface Component<Data> {
  parentElement: ShadowRoot;
  data: Data;
  setStateValue(name: string, value: unknown): void;
  setTriggerValue(name: string, value: unknown): void;
}

export type Cleanup = (() => void) | undefined;

/** What the bundle publishes for `entries/mount.ts`. */
export interface SharedCode {
  style: CSSStyleSheet;
  entryPoints: Record<string, (component: Component<never>) => unknown>;
}

export const CODE_LOADED_EVENT = "ptrgen-code";

declare global {
  interface Window {
    ptrgenCode?: SharedCode;
  }
}
