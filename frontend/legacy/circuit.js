// What goes into the switch: the network, a waterfall of its terms, and the sigmoid.

const TERM_SYMBOLS = {
  context: ["c_t", "w_c · c_t"],
  state: ["s_t", "w_s · s_t"],
  input: ["x_t", "w_x · x_t"],
  mixed_input: ["x_t", "w_x · x_t"],
  output: ["o_t", "−w · o_t"],
  bias: ["1", "b"],
};
const STATES_SHOWN = 7;
const CIRCUIT = { top: 46, row: 42, node: 232, barsFrom: 500, barsTo: 720, plotFrom: 850, plotTo: 1000, width: 1030 };
CIRCUIT.partsOnAPhone = [[0, 415], [415, 822], [822, 1030]]; // one under the other

const rowY = (row) => CIRCUIT.top + row * CIRCUIT.row;
const text = (x, y, content, classes = "") => svg(`text${classes}`, { x, y }, content);
const clipped = (content, most) => ([...content].length > most ? `${[...content].slice(0, most - 1).join("")}…` : content);

/** The encoder states around the most attended one, each joined to c_t by its weight. */
function encoderStates(view, step) {
  const first = Math.max(0, Math.min(step.peaks.attention - 3, view.source.length - STATES_SHOWN));
  return view.source.slice(first, first + STATES_SHOWN).map((token, k) => {
    const [y, weight] = [40 + k * 30, step.maps.attention[first + k]];
    return svg(
      "g",
      { tip: tip(view, "attention", step, first + k) },
      svg("path.weight", { d: `M132 ${y}C180 ${y} 170 ${rowY(0)} ${CIRCUIT.node - 22} ${rowY(0)}`, "--weight": weight }),
      text(92, y, clipped(token.text, 12), first + k === step.peaks.attention ? ".end.strong" : ".end"),
      svg("rect.node", { x: 98, y: y - 11, width: 34, height: 22, rx: 5 }),
      text(115, y, `h${first + k + 1}`, ".middle.small"),
    );
  });
}

function waterfall(view, step, previous, spans, reach) {
  const x = (value) => CIRCUIT.barsFrom + ((value + reach) / (2 * reach)) * (CIRCUIT.barsTo - CIRCUIT.barsFrom);
  const barAt = (row, from, to, value, classes = "") => [
    svg(`rect.${value < 0 ? "copied" : "generated"}${classes}`, {
      x: Math.min(x(from), x(to)),
      y: rowY(row) - 12,
      width: Math.max(1, Math.abs(x(to) - x(from))),
      height: 24,
    }),
    text(CIRCUIT.barsTo + 58, rowY(row), `${value < 0 ? "" : "+"}${fixed(value)}`, ".end.strong.amount"),
  ];
  const captions = { context: "what it looks at", state: "what it remembers", input: view.glossary.input.caption ?? `the last ${view.unit}: ${clipped(previous, 11)}`, mixed_input: "the last word and context", output: "context and state, mixed", bias: "a constant" };
  const rows = Object.entries(step.switch_terms).map(([name, value], row) => {
    const [symbol, product] = Object.hasOwn(TERM_SYMBOLS, name) ? TERM_SYMBOLS[name] : ["", clipped(name, 10)];
    return svg(
      "g",
      { tip: Object.hasOwn(view.glossary, name) ? () => card(view, name, `${product} = ${exact(value)}`) : null },
      svg("rect.node", { x: CIRCUIT.node - 22, y: rowY(row) - 15, width: 44, height: 30, rx: 8 }),
      text(CIRCUIT.node, rowY(row), symbol, ".middle.strong"),
      svg("path.wire", { d: `M${CIRCUIT.node + 22} ${rowY(row)}h160m-6 -4l6 4l-6 4` }),
      text(CIRCUIT.node + 29, rowY(row) - 10, captions[name] ?? "", ".small.quiet"),
      text(CIRCUIT.node + 190, rowY(row), product),
      svg("path.wire", { d: `M${x(spans[row][1])} ${rowY(row)}v${CIRCUIT.row}` }),
      barAt(row, ...spans[row], value),
    );
  });
  const last = rows.length;
  return [
    svg("path.axis", { d: `M${x(0)} 26V${rowY(last) + 16}` }),
    text(x(0) - 8, 12, "← to copying", ".end.small.copy"),
    text(x(0) + 8, 12, "to generating →", ".small.generate"),
    rows,
    svg(
      "g",
      { tip: tip(view, "p_gen", step) },
      text(CIRCUIT.node + 190, rowY(last), "sum", ".strong"),
      barAt(last, 0, step.switch_logit, step.switch_logit, ".sum"),
      svg("path.wire", { d: `M${CIRCUIT.barsTo + 66} ${rowY(last)}h30m-6 -4l6 4l-6 4` }),
    ),
  ];
}

function sigmoidPlot(view, step, points) {
  const reach = points.at(-1)[0];
  const width = CIRCUIT.plotTo - CIRCUIT.plotFrom;
  const x = (logit) => CIRCUIT.plotFrom + ((Math.max(-reach, Math.min(reach, logit)) + reach) / (2 * reach)) * width;
  const y = (p) => rowY(4) - p * 150;
  const [dotX, dotY] = [x(step.switch_logit), y(step.own_p_gen)];
  return svg(
    "g",
    { tip: tip(view, "p_gen", step) },
    text(x(0), 12, "sigmoid", ".middle.small.quiet"),
    text(x(0), 38, `p_gen ${fixed(step.own_p_gen)}${step.switch_was_set ? `, set to ${fixed(step.p_gen)}` : ""}`, ".middle.result"),
    svg("path.axis", { d: `M${x(-reach)} ${y(1)}V${y(0)}H${x(reach)}M${x(0)} ${y(1)}V${y(0)}` }),
    [0, 1].map((p) => text(x(-reach) - 8, y(p), String(p), ".end.small.quiet")),
    [-reach, 0, reach].map((logit) => text(x(logit), y(0) + 14, minus(String(logit)), ".middle.small.quiet")),
    svg("polyline.curve", { points: points.map(([logit, p]) => `${x(logit)},${y(p)}`).join(" ") }),
    svg("path.wire.dashed", { d: `M${dotX} ${y(0)}V${dotY}H${x(-reach)}` }),
    svg(`circle.${step.own_p_gen < 0.5 ? "copied" : "generated"}`, { cx: dotX, cy: dotY, r: 7 }),
  );
}

function circuitPanel(player) {
  const { view, run } = player;
  const title = "What sets the switch";
  const { waterfalls, sigmoid } = view.details.circuit;
  const spans = waterfalls[player.runName];
  const reach = Math.max(1, ...spans.flat(2).map(Math.abs)); // one scale for all steps
  const height = Math.max(238, rowY(spans[0].length) + 24);
  const pictures = el(".scroller", { tabindex: 0, role: "img", "aria-label": "The switch's terms at this step" });
  function drawing(step, index) {
    const before = run.steps[index - 1];
    const previous = !before ? "<sos>" : before.id >= view.vocab_size || before.miss ? "<unk>" : before.text;
    return [
      text(132, 12, "encoder states", ".end.small.quiet"),
      text(150, 12, "× attention", ".small.copy"),
      encoderStates(view, step),
      waterfall(view, step, previous, spans[index], reach),
      sigmoidPlot(view, step, sigmoid),
    ];
  }
  return {
    node: el("section.circuit", {}, heading(title, el("small", {}, "at this step")), pictures),
    show(step, index) {
      const parts = isPhone() ? CIRCUIT.partsOnAPhone : [[0, CIRCUIT.width]];
      const picture = ([left, right]) => svg("svg", { viewBox: `${left} 0 ${right - left} ${height}`, "--width": right - left }, drawing(step, index));
      pictures.replaceChildren(...parts.map(picture));
    },
  };
}
