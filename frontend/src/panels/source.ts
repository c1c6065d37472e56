// The source tokens, shaded by the selected map, and the map selector.

import { toggleItem } from "../arrays.ts";
import {
  type Child,
  el,
  markCurrent,
  renderHeading,
  renderWord,
  setRoundedVariable,
} from "../dom.ts";
import { formatMapName, formatNumber } from "../format.ts";
import type { RunRequest } from "../host.ts";
import { queueScrollIntoView } from "../layout.ts";
import type { PlayerPayload, SourceToken } from "../payload.ts";
import {
  createStepTooltip,
  describeTokenId,
  renderMapTerm,
  renderTerm,
} from "../player/glossary.ts";
import type { Player } from "../player/player.ts";
import type { Panel } from "./registry.ts";

export const LONG_SOURCE_TOKEN_COUNT = 45; // a longer source is set as prose

type ClickAction = "step" | "hide" | "forget";

export const hasTemporaryIds = (payload: PlayerPayload) =>
  payload.has_pointer && !payload.attention_only;

export function createMapsPanel(player: Player): Panel {
  const { maps } = player.payload;
  const select: HTMLSelectElement = el(
    "select",
    {
      "data-focus": "map",
      onchange: () => player.dispatch({ type: "selectMap", map: select.value }),
    },
    maps.map((name) =>
      el(
        "option",
        { value: name, selected: name === player.state.map ? "" : null },
        formatMapName(name),
      ),
    ),
  );
  const note =
    maps.includes("copy_attention") && "This model has two attentions, and copies by the second.";
  const label = el("label", {}, renderHeading("Map to draw"), select);
  return { node: el("section.control.maps", {}, label, el("p.note", {}, note)) };
}

/** A line break is white space before a token, or itself a token. */
const startsLine = ({ source }: PlayerPayload, position: number) =>
  source[position]?.gap === "\n" || Boolean(source[position - 1]?.text.endsWith("↵"));

const renderUnreadText = (payload: PlayerPayload): Child =>
  payload.unread_tokens > 0 && [
    " ",
    el("b.stopped", {}, "The model stopped reading here"),
    el("span.unread", {}, payload.unread),
  ];

/** Set `tokens` as paragraphs with the source's own whitespace, followed by the truncated text. */
export function renderProse(payload: PlayerPayload, tokens: HTMLElement[]): HTMLElement[] {
  const paragraphs: Child[][] = [[]];
  for (const [i, { gap }] of payload.source.entries()) {
    if (startsLine(payload, i)) paragraphs.push([]);
    paragraphs.at(-1)?.push(gap === " " && " ", tokens[i]);
  }
  paragraphs.at(-1)?.push(renderUnreadText(payload));
  return paragraphs.map((children) => el("p", { dir: "auto" }, children));
}

/** Return the what-if that a click on `token` requests, or null if there is none. */
function getClickRequest(
  player: Player,
  action: ClickAction,
  token: SourceToken,
  position: number,
) {
  const { live, what_if: whatIf } = player.payload;
  let request: RunRequest | null = null;
  if (action === "hide") request = { changes: { hide: toggleItem(whatIf.hide, position) } };
  if (action === "forget" && (!token.unknown || whatIf.unknown.includes(token.token))) {
    request = { changes: { unknown: toggleItem(whatIf.unknown, token.token) } };
  }
  return live && token.role !== "output" && request && player.canRequest(request) ? request : null;
}

function renderLegend(player: Player): Child {
  const { payload } = player;
  const hasUnknownTokens = payload.source.some((token) => token.unknown);
  return [
    "shaded by ",
    renderMapTerm(payload, player.state.map),
    hasUnknownTokens && [
      "; ",
      el("span.word.unknown", {}, "outlined"),
      ` ${payload.unit}s are out of vocabulary`,
    ],
    hasUnknownTokens &&
      hasTemporaryIds(payload) && [
        ", and get a ",
        renderTerm(payload, "extended", "temporary id"),
        " to be copied by",
      ],
    payload.source[0]?.role === "sink" && [
      ", scaled up without the hatched ",
      renderTerm(payload, "sink"),
    ],
    payload.source.some(({ role }) => role === "marker") &&
      "; grey markers are not part of the text",
    payload.has_pieces && "; above each piece is its id",
  ];
}

export function createSourcePanel(player: Player, action: ClickAction): Panel {
  const { payload } = player;
  const isLong = payload.source.length > LONG_SOURCE_TOKEN_COUNT;
  const requests = payload.source.map((token, i) => getClickRequest(player, action, token, i));
  const outputShare = el("span.id");
  const tokens = payload.source.map((token, position) => {
    const request = requests[position];
    const getTooltip = () => [
      createStepTooltip(payload, "attention", player.step, { position, map: player.state.map })(),
      token.id !== null && el("p", {}, describeTokenId(payload, token.id)),
    ];
    return el(
      payload.what_if.hide.includes(position) ? "button.token.hidden" : "button.token",
      {
        tabindex: request ? 0 : -1,
        "data-focus": `source-${position}`,
        "data-role": token.role,
        "data-attached": token.gap ? null : "",
        "--digits": payload.has_pieces ? String(token.id).length : null,
        onclick: () =>
          request
            ? player.request(request)
            : player.goTo(player.run.most_attending_step[position] ?? 0),
        tip: getTooltip,
      },
      token.id !== null &&
        (payload.has_pieces || (token.unknown && hasTemporaryIds(payload))) &&
        el("span.id", {}, token.id),
      renderWord(token.text, token.unknown),
      token.role === "output" && outputShare,
    );
  });
  const box = isLong
    ? el(".tokens.prose", { tabindex: 0 }, renderProse(payload, tokens))
    : el(
        ".tokens",
        {},
        tokens.map((node, i) => [startsLine(payload, i) && el("span.line-break"), node]),
        renderUnreadText(payload),
      );
  const hint =
    action === "hide"
      ? `What if? Click a ${payload.unit} to hide it from attention.`
      : `What if? Click a known ${payload.unit} to make it unknown.`;
  const heading = renderHeading(
    "Source",
    el("small", {}, renderLegend(player)),
    player.isLive && action !== "step" && el("span.hint", {}, hint),
  );
  return {
    node: el("section.source", {}, heading, box),
    show(step) {
      const { isConcealed } = player.state;
      const weights = player.getShades(step);
      for (const [i, node] of tokens.entries()) {
        const weight = isConcealed ? 0 : (weights[i] ?? 0);
        if (isLong) setRoundedVariable(node, "--attention", weight);
        else node.style.setProperty("--attention", String(weight));
      }
      if (payload.is_decoder_only) {
        outputShare.textContent = isConcealed
          ? ""
          : formatNumber(player.getWeights(step).at(-1) ?? 0);
      }
      const peak = isConcealed ? -1 : player.getPeakPosition(step);
      markCurrent(tokens, peak);
      queueScrollIntoView(box, tokens[peak]);
    },
  };
}
