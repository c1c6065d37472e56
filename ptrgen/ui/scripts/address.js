// Keeps the view in the address. st.query_params would add a history entry for every step, and
// so make Back useless.

const HELD = "?held=1"; // the address of a view that is too long for one
const KEY = "ptrgen-view";

function listen() {
  // The menu's links have no query, which a new tab needs.
  const addQuery = ({ target }) => {
    const link = target.closest?.("a[data-testid^=stTopNav], a[data-testid=stSidebarNavLink], a[data-testid=stPageLink-NavLink]");
    if (link?.origin !== location.origin || location.search === HELD) return;
    const query = new URLSearchParams(location.search);
    query.set("own", "1");
    link.search = query;
  };
  for (const type of ["pointerdown", "focusin"]) document.addEventListener(type, addQuery, true);
  // The root URL also serves Step through links. There Streamlit takes Start for the current page.
  const openStart = (event) => {
    const isRootLink = window.ptrgenAddress.page === "step_through" && !location.pathname.endsWith("/step_through");
    const link = event.target.closest?.("a[data-testid^=stTopNav], a[data-testid=stSidebarNavLink], [data-testid$=Logo]");
    if (!isRootLink || !link || (link.href && link.pathname !== location.pathname) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    location.assign(location.search === HELD ? HELD : `${location.search}&own=1`);
  };
  document.addEventListener("click", openStart, true);
  // On a phone the menu is a sidebar, which would keep covering the page that it opened.
  document.addEventListener("click", ({ target }) => {
    if (target.closest?.("[data-testid=stSidebarNavLink]")) document.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
  });
  // After a lost connection Streamlit waits for the next action, which a new session would drop.
  const app = document.querySelector("[data-test-connection-state]");
  const onConnection = () => app.dataset.testConnectionState === "CONNECTED" && window.ptrgenAddress.restore();
  new MutationObserver(onConnection).observe(app, { attributeFilter: ["data-test-connection-state"] });
  // Once a text is sent, the arrow keys belong to the player.
  document.addEventListener("keyup", ({ key, ctrlKey, metaKey, target }) => {
    const sends = key === "Enter" && (target.tagName === "INPUT" || ctrlKey || metaKey);
    if (sends && target.closest?.(".st-key-text, .st-key-reference")) target.blur();
  });
}

export default ({ data, setTriggerValue }) => {
  const own = (window.ptrgenAddress ??= listen() ?? {});
  own.page = data.page;
  own.restore = () => setTriggerValue("restore", own.query);
  if (own.session !== data.session) {
    // A session that replaces another starts from the link that the tab first opened.
    const lost = own.query ?? (location.search === HELD ? sessionStorage.getItem(KEY) : null);
    own.session = data.session;
    if (lost !== null && lost !== data.query) {
      own.replaced = data.query;
      return setTriggerValue("restore", lost);
    }
  }
  if (own.replaced === data.query) return;
  own.replaced = null;
  own.query = data.query;
  if (!data.fits) sessionStorage.setItem(KEY, data.query);
  const search = data.fits ? `?${data.query}` : HELD;
  if (search !== location.search) history.replaceState(history.state, "", location.pathname + search);
};
