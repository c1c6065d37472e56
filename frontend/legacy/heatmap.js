// Attention at every step, beside the switch. One canvas pixel a cell, so size costs little.

const WIDE_HEATMAP = 28; // source tokens from which the heatmap takes a row of its own

function paintCells(canvas, rows) {
  const context = canvas.getContext("2d");
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.fillStyle = getComputedStyle(canvas).color;
  rows.forEach((weights, row) =>
    weights.forEach((weight, column) => {
      if (weight < 0.002) return; // below one level of opacity
      context.globalAlpha = weight;
      context.fillRect(column, row, 1, 1);
    }),
  );
}

/** The heatmap of some steps against some source positions, each given as [first, end]. */
function wordHeatmap(player, [top, bottom], [left, right]) {
  const { view, run } = player;
  const steps = run.steps.slice(top, bottom);
  const [columns, rows] = [right - left, steps.length];
  const cellAt = (event) => {
    const box = canvas.getBoundingClientRect();
    const along = (offset, size, count) => Math.min(count - 1, Math.max(0, Math.floor((offset / size) * count)));
    return [top + along(event.clientY - box.top, box.height, rows), left + along(event.clientX - box.left, box.width, columns)];
  };
  const canvas = el("canvas", {
    width: columns,
    height: rows,
    role: "img",
    "aria-label": `Attention: a row for each step, a column for each source ${view.unit}`,
    onclick: (event) => player.go(cellAt(event)[0]),
    tip(event) {
      const [row, column] = cellAt(event);
      return tip(view, "attention", run.steps[row], column, player.map)();
    },
  });
  const perStep = (make) => steps.map((step, i) => el(".line", { onclick: () => player.go(top + i) }, make(step)));
  const names = perStep((step) => word(step.piece ?? step.text));
  const switches = perStep(
    (step) =>
      view.has_pointer &&
      el("span.setting", { tip: tip(view, "p_gen", step) }, bar(step.p_gen, step.p_copy), el("span.value", {}, fixed(step.p_gen))),
  );
  const labels = view.source.slice(left, right).map((token) => el("span", {}, word(token.text)));
  const cursor = el(".cursor");
  const scroller = el(".scroller", { tabindex: 0 }, el(".cells", {}, canvas, cursor), el(".labels", {}, labels));
  return {
    node: el(".plot", { "--columns": columns, "--rows": rows }, el(".names", {}, names), scroller, el(".switches", {}, switches)),
    paint: () => paintCells(canvas, steps.map((step) => player.weights(step).slice(left, right))),
    show(step, index) {
      const label = labels[player.peak(step) - left];
      markCurrent(names, index - top);
      markCurrent(switches, index - top);
      markCurrent(labels, player.peak(step) - left);
      cursor.style.setProperty("--row", index - top);
      if (label) reveal(scroller, label);
    },
  };
}

function heatmapPanel(player) {
  const { view, run } = player;
  const name = player.map === "attention" ? term(view, "attention", "Attention") : mapTerm(view, player.map);
  const title = el("span", {}, name, view.has_pointer && [" and ", term(view, "p_gen")]);
  const overview = view.details.heatmap[player.runName];
  if (overview) return sentenceHeatmapPanel(player, title, overview);
  const plot = wordHeatmap(player, [0, run.steps.length], [0, view.source.length]);
  const selector = view.source.length > WIDE_HEATMAP ? "section.heatmap.wide" : "section.heatmap";
  const note = view.unread_tokens > 0 ? "at every step, up to where the model stopped reading" : "at every step";
  return { ...plot, node: el(selector, {}, heading(title, el("small", {}, note)), plot.node) };
}
