// The Streamlit component that delivers the app's browser code, once per visit. Its data is the
// stylesheet.

import { mountPlayer, mountStart } from "../app/player-host.ts";
import { CODE_LOADED_EVENT, type Component } from "../app/streamlit.ts";
import { mountCalculator, mountCourse } from "../course/app-host.ts";

export default function publishCode({ data }: Component<{ stylesheet: string }>): void {
  if (window.ptrgenCode) return;
  const style = new CSSStyleSheet();
  style.replaceSync(data.stylesheet);
  const entryPoints = { mountPlayer, mountStart, mountCourse, mountCalculator };
  window.ptrgenCode = { style, entryPoints };
  dispatchEvent(new Event(CODE_LOADED_EVENT));
}
