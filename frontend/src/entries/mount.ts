// A Streamlit component that calls an entry point of `app.ts`. Streamlit sends a component's code
// with its data, so a component that held the whole bundle would send it again on every step.

import { type Cleanup, CODE_LOADED_EVENT, type Component } from "../app/streamlit.ts";

export default function mountEntryPoint(component: Component<Uint8Array>): Cleanup {
  let cleanup: Cleanup;
  function mount(): void {
    if (!window.ptrgenCode) return;
    const { style, entryPoints } = window.ptrgenCode;
    const root = component.parentElement;
    const data = JSON.parse(new TextDecoder().decode(component.data));
    if (!root.adoptedStyleSheets.includes(style)) root.adoptedStyleSheets = [style];
    cleanup = entryPoints[data.entry]?.({ ...component, data: data as never }) as Cleanup;
  }
  mount();
  addEventListener(CODE_LOADED_EVENT, mount);
  return () => {
    removeEventListener(CODE_LOADED_EVENT, mount);
    cleanup?.();
  };
}
