// The static site, with precomputed runs only.

import { SiteHost } from "../course/site-host.ts";

const site = JSON.parse(document.getElementById("data")?.textContent ?? "");
new SiteHost(document.querySelector("main") as HTMLElement, site).start();
