// The static site, with the models running in a Web Worker.

import { LiveHost } from "../live/live-host.ts";

const site = JSON.parse(document.getElementById("data")?.textContent ?? "");
new LiveHost(document.querySelector("main") as HTMLElement, site).start();
