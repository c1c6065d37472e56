// The app as the host of the player and of the first screen.

import { el } from "../dom.ts";
import type { Host, SubjectCursor } from "../host.ts";
import type { Cursor, PlayerPayload, StartPayload } from "../payload.ts";
import { Player } from "../player/player.ts";
import type { RevealMode } from "../player/state.ts";
import { StartScreen } from "../start/start.ts";
import type { Cleanup, Component } from "./streamlit.ts";

interface PlayerData {
  player: PlayerPayload;
  cursor: Cursor;
  reveal_mode?: RevealMode;
  is_detached?: boolean;
}

interface Mounted<View> {
  view: View;
  component: Component<unknown>;
  listeners?: AbortController;
}

const mountedByParent = new WeakMap<ShadowRoot, Mounted<unknown>>();

/** The user's last cursor, until the server confirms it. A page change can precede its report. */
let pendingCursor: (Omit<SubjectCursor, "run"> & Partial<Cursor>) | null = null;
addEventListener("popstate", () => {
  pendingCursor = null;
});

/** Return the component's view, which is created on the first call and survives reruns. */
function getOrCreateView<View>(component: Component<unknown>, create: (host: Host) => View) {
  const { parentElement } = component;
  const getLatest = () => mountedByParent.get(parentElement)?.component;
  const mounted = (mountedByParent.get(parentElement) as Mounted<View> | undefined) ?? {
    component,
    view: create({
      reportCursor: (cursor) => getLatest()?.setStateValue("cursor", cursor),
      requestRun: (request) => getLatest()?.setTriggerValue("request", request),
    }),
  };
  mounted.component = component;
  mountedByParent.set(parentElement, mounted);
  return mounted;
}

/** Give `player` the keyboard, and record its cursor, until the returned function is called. */
function connectPlayer(mounted: Mounted<unknown>, player: Player): Cleanup {
  mounted.listeners?.abort();
  const listeners = new AbortController();
  mounted.listeners = listeners;
  player.listen(listeners.signal);
  player.onCursorChange = ({ run, ...cursor }) => {
    // A run that this page imposes must not carry over to the next page.
    pendingCursor = player.payload.only_fed ? cursor : { ...cursor, run };
  };
  return () => listeners.abort();
}

function takePendingCursor(payload: PlayerPayload, cursor: Cursor): Cursor | null {
  const merged =
    pendingCursor?.subject === payload.subject ? { ...cursor, ...pendingCursor } : cursor;
  const isAhead =
    merged.step !== cursor.step ||
    merged.map !== cursor.map ||
    (merged.run !== cursor.run && !payload.only_fed);
  if (!isAhead) pendingCursor = null;
  return isAhead ? merged : null;
}

export function mountPlayer(component: Component<PlayerData>): Cleanup {
  const {
    player: payload,
    cursor,
    reveal_mode: revealMode,
    is_detached: isDetached,
  } = component.data;
  const mounted = getOrCreateView(component, (host) => {
    const root = component.parentElement.appendChild(el(".player"));
    return isDetached
      ? new Player(root, {}, { isDetached })
      : new Player(root, host, { isMain: true });
  });
  const player = mounted.view;
  if (isDetached) {
    player.load(payload, cursor);
    return undefined;
  }
  const cleanup = connectPlayer(mounted, player);
  const pending = takePendingCursor(payload, cursor);
  if (player.load(payload, pending ?? cursor, revealMode) && pending) player.goTo(pending.step);
  return cleanup;
}

export function mountStart(component: Component<StartPayload>): Cleanup {
  const mounted = getOrCreateView(
    component,
    (host) => new StartScreen(component.parentElement.appendChild(el("div")), host),
  );
  const { player: payload, cursor } = component.data;
  if (payload && cursor) takePendingCursor(payload, cursor);
  mounted.view.load(component.data);
  return connectPlayer(mounted, mounted.view.player);
}
