// The stylesheets that several panels share, in cascade order.

import "#legacy/base.css";
import "./words.css";
import "#legacy/flow.css";
import "#legacy/panels.css";
import "#legacy/what_if.css";
import "#legacy/explore.css";
import "#legacy/articles.css";
import "#legacy/heads.css";
import "./network.css";
import "../../../ptrgen/viz/charts/network.css";
import "#legacy/suspense.css";
