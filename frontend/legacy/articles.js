// Long texts by sentence: an overview of attention, and where each summary sentence came from.

const holding = (spans, index) => spans.findIndex(([first, end]) => first <= index && index < end);
const sourceText = (view, [first, end]) => view.source.slice(first, end).map(({ gap, text }) => (gap && " ") + text).join("").trim();
const outputText = (run, [first, end]) => run.steps.slice(first, end).map((step) => (step.space_before ? " " : "") + (step.piece ?? step.text)).join("").trim();

/** A cell for each pair of sentences. The pair at hand, or the one clicked, opens into words. */
function sentenceHeatmapPanel(player, title, { rows, columns, shares }) {
  const { view, run } = player;
  const detail = el(".detail", { "--most-rows": Math.max(...rows.map(([first, end]) => end - first)) });
  let opened; // {row, column, plot}
  let pinned; // the cell that was clicked, for as long as the step stays in its row
  const cell = (row, column) => {
    const share = shares[player.map][row][column];
    const label = `Sentence ${row + 1} gives ${percent(share)} of its attention to source sentence ${column + 1}`;
    const onclick = () => {
      pinned = { row, column };
      player.go(holding(rows, player.index) === row ? player.index : rows[row][0]);
    };
    const cellTip = () => [el("strong", {}, label), el("p", {}, sourceText(view, columns[column]))];
    return el("button.cell", { "aria-label": label, "--share": share, onclick, tip: cellTip }, share >= 0.05 && [Math.round(100 * share), el("span", {}, "%")]);
  };
  const cells = rows.flatMap((_, row) => columns.map((_, column) => cell(row, column)));
  const grid = el(
    ".sentences",
    { "--columns": columns.length },
    el("span.corner", {}, "source sentence"),
    columns.map((span, i) => el("span.number", { tip: () => [el("p", {}, sourceText(view, span))] }, i + 1)),
    rows.map((span, row) => [word(`${row + 1}. ${outputText(run, span)}`), cells.slice(row * columns.length, (row + 1) * columns.length)]),
  );
  const unread = view.unread_tokens > 0 && el("p.note", {}, `The model stopped reading in sentence ${columns.length}.`);
  return {
    node: el(
      "section.heatmap.wide.by-sentence",
      {},
      heading(title, el("small", {}, "by sentence; click a cell to open it into words")),
      el(".levels", {}, el(".overview", {}, grid, unread), detail),
    ),
    paint: () => opened?.plot.paint(),
    show(step, index) {
      const row = holding(rows, index);
      if (pinned?.row !== row) pinned = null;
      if (player.detached && !pinned) return; // beside other models, it opens only on a click
      const column = pinned?.column ?? holding(columns, player.peak(step));
      if (opened?.row !== row || opened.column !== column) {
        opened = { row, column, plot: wordHeatmap(player, rows[row], columns[column]) };
        detail.replaceChildren(el("p.note", {}, `Sentence ${row + 1} against source sentence ${column + 1}`), opened.plot.node);
        afterLayout(opened.plot.paint);
        markCurrent(cells, row * columns.length + column);
      }
      opened.plot.show(step, index);
    },
  };
}

function originsPanel(player) {
  const { view, run } = player;
  const sentences = view.details.origins[player.runName];
  const tokens = view.source.map((token) => el("span", {}, token.text));
  const steps = run.steps.map((step, i) =>
    el((step.copy_share ?? +(step.kind !== "vocab_only")) <= 0.5 ? "span.step.by-generator" : "span.step", { onclick: () => player.go(i) }, (step.piece ?? step.text)),
  );
  const spans = []; // each with its sentence, its node and the source tokens that it follows
  const lines = sentences.map((segments, sentence) =>
    el(
      "li",
      { dir: "auto" },
      segments.map(({ steps: [first, end], positions, jumps }) => {
        const words = range(first, end).map((t) => [t > first && run.steps[t].space_before && " ", steps[t]]);
        const node = el(positions ? "span.span" : "span", {}, words);
        if (positions) spans.push({ sentence, node, from: tokens.slice(...positions) });
        return [run.steps[first].space_before && " ", jumps && el("b.jump", { title: "a jump in the source" }, "↷"), node];
      }),
    ),
  );
  spans.forEach(({ from }) => from.forEach((token) => token.classList.add("used")));
  const article = el(".prose", { tabindex: 0 }, asProse(view, tokens));
  const picture = svg("svg", { "aria-hidden": true });
  const ends = sentences.map((segments) => segments.at(-1)?.steps[1] ?? 0);
  let drawn;

  function drawThreads(current) {
    const frame = picture.getBoundingClientRect();
    const sight = article.getBoundingClientRect();
    const middle = (box) => box.top + box.height / 2 - frame.top;
    const threads = spans.map(({ sentence, node, from }) => {
      const [start, end] = [from.at(-1).getBoundingClientRect(), node.getClientRects()[0]];
      if (!end || start.bottom > sight.bottom || start.top < sight.top) return null;
      const [y0, y1, half] = [middle(start), middle(end), frame.width / 2];
      const d = `M0 ${y0}C${half} ${y0} ${half} ${y1} ${frame.width} ${y1}`;
      return svg(sentence === current ? "path.strong" : "path", { d });
    });
    picture.replaceChildren(...threads.filter(Boolean));
  }
  article.onscroll = () => drawThreads(drawn.sentence);
  const legend = [el("span.span", {}, "spans of the source"), ", ", el("span.by-generator", {}, "generated words"), " and ", el("b.jump", {}, "↷"), " jumps"];
  return {
    node: el("section.origins", {}, heading("Where each sentence came from", el("small", {}, legend)), el(".sides", {}, article, picture, el("ol", {}, lines))),
    show(step, index) {
      const found = ends.findIndex((end) => index < end);
      const sentence = found < 0 ? ends.length - 1 : found;
      markCurrent(steps, index);
      if (drawn?.sentence === sentence && drawn.width === innerWidth) return;
      drawn = { sentence, width: innerWidth };
      markCurrent(lines, sentence);
      const own = spans.filter((span) => span.sentence === sentence);
      const lit = new Set(own.flatMap(({ from }) => from));
      tokens.forEach((token) => token.classList.toggle("lit", lit.has(token)));
      if (own.length) reveal(article, own[0].from[0]);
      afterLayout(() => drawThreads(sentence));
    },
  };
}
