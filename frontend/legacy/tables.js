// The extended vocabulary, and what each word of the reference costs.

function table(headers, rows) {
  const head = el("thead", {}, el("tr", {}, headers.map((text) => el("th", { scope: "col" }, text))));
  return el(".table", { tabindex: 0 }, el("table", {}, head, el("tbody", {}, rows)));
}

function vocabularyPanel(player) {
  const { view } = player;
  const unknownWords = view.details.vocabulary[player.runName];
  const rows = unknownWords.map(({ text, id, steps }) => {
    const idTip = () => card(view, "extended", idText(view, id));
    return el(
      "tr",
      { onclick: steps.length ? () => player.go(steps[0]) : null },
      el("td", {}, word(text, true)),
      el("td.quiet", { tip: idTip }, `<unk> ${view.unk_id}`),
      el("td.temporary", { tip: idTip }, view.has_pointer ? id : "–"),
      el("td.quiet", {}, steps.length ? `step ${steps.map((t) => t + 1).join(", ")}` : "no"),
    );
  });
  const box = rows.length && table([view.unit, "read as", "copied as", "written"], rows);
  const kept = view.generator_size;
  const known = `Ids 0 to ${kept - 1} are the fixed vocabulary. `;
  let note = kept < view.vocab_size ? `Temporary ids still start at ${view.vocab_size}.` : "The ids after them hold for this text only.";
  if (!view.has_pointer) note = "Without a pointer, no other word can be written.";
  if (!rows.length) note = `It holds every ${view.unit} of this text, so none needs a temporary id.`;
  return {
    node: el(
      "section.vocabulary",
      {},
      heading(term(view, "extended", "Extended vocabulary")),
      box || null,
      el("p.note", {}, known, note),
    ),
    show(step) {
      const current = unknownWords.findIndex(({ id }) => id === step.id);
      markCurrent(rows, current);
      if (current >= 0) reveal(box, rows[current]);
    },
  };
}

/** A row for a reference word: the word, its kind, some cells, its loss, and more cells. */
function targetRow(player, step, index, before, after = []) {
  const { view } = player;
  const lossTip = step.miss ? () => card(view, "miss", FILLED.loss(view, step)) : tip(view, "loss", step);
  let cost = step.loss === null ? "impossible" : chance(step.loss);
  if (step.miss) cost = [el("b.miss", {}, "✕ miss"), " ", el("span.quiet", {}, cost)];
  return el(
    "tr",
    { onclick: () => player.go(index, "fed") },
    el("td", {}, word(step.text, step.id >= view.vocab_size || step.miss)),
    el(`td.kind.${step.kind}`, { tip: () => card(view, "kind") }, step.kind_name),
    before,
    el(step.miss ? "td.quiet" : "td", { tip: tip(view, "mixture", step) }, exact(step.probability)),
    el("td.cost", { tip: lossTip }, cost),
    after,
  );
}

function lossRow(player, step, index) {
  const { view } = player;
  const idTip = () => card(view, "extended", step.miss ? "scored as <unk>" : idText(view, step.id));
  return targetRow(player, step, index, el("td.quiet", { tip: idTip }, step.id));
}

const meanText = (mean) => (mean === null ? "infinite" : chance(mean));
// A miss can lower the mean, so a mean is never shown without its misses.
const withMisses = (count) => (count ? `, with ${count} ${count > 1 ? "misses" : "miss"}` : "");

function meanLoss(view) {
  const fed = view.runs.fed;
  const each = fed.steps.map((step) => (step.loss === null ? "∞" : chance(step.loss)));
  const mean = meanText(fed.loss);
  const meanTip = () => card(view, "loss", `mean = (${each.join(" + ")}) ÷ ${each.length} = ${mean}`);
  return [el("span.mean", { tip: meanTip }, `mean ${mean}`), withMisses(fed.misses)];
}

function lossPanel(player) {
  const { view } = player;
  const fed = view.runs.fed;
  const title = term(view, "loss", "Loss");
  const rows = fed.steps.map((step, index) => lossRow(player, step, index));
  const box = table([view.unit, term(view, "kind"), "id", term(view, "mixture", "P"), "loss"], rows);
  const summary = el("small", {}, "on the reference: ", meanLoss(view));
  return {
    node: el("section.loss", {}, heading(title, summary), box),
    show(step, index) {
      const current = player.runName === "fed" ? index : -1;
      markCurrent(rows, current);
      if (current >= 0) reveal(box, rows[current]);
    },
  };
}
