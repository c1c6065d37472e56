// What each reference word costs, where the cost comes from, and its gradient on the switch.

function pushCell(view, step) {
  const push = step.switch_push;
  if (push === null) return el("td.quiet", {}, "none");
  const way = push < 0 ? "copy" : "generate";
  const label = Math.abs(push) < 0.005 ? "0.00" : `${fixed(Math.abs(push))} to ${way}`;
  return el(
    "td",
    { tip: tip(view, "push", step) },
    el(`span.push.${way}`, { "--size": Math.abs(push) }, el("span.lever"), el("span.amount", {}, label)),
  );
}

function costRow(player, step, index) {
  const { view } = player;
  const { alone } = view.details.costs[index];
  const shareTip = tip(view, "mixture", step);
  const overlap = el("td.quiet", { tip: tip(view, "coverage", step) }, fixed(step.coverage_loss));
  const shares = [el("td.shares-cell", { tip: shareTip }, bar(step.generated, step.copied))];
  if (!view.has_pointer) return targetRow(player, step, index, shares, overlap);
  shares.push(
    el("td.generate", { tip: shareTip }, exact(step.generated)),
    el("td.copy", { tip: shareTip }, exact(step.copied)),
  );
  const cost = step.miss ? "miss" : alone === null ? "impossible" : chance(alone);
  const aloneTip = () => card(view, "alone", `−log ${exact(step.p_vocab)} = ${alone === null ? "infinite" : exact(alone)}`);
  const after = [el("td.quiet.alone", { tip: aloneTip }, cost), pushCell(view, step), overlap];
  return targetRow(player, step, index, shares, after);
}

function costsPanel(player) {
  const { view, run } = player;
  const rows = run.steps.map((step, index) => costRow(player, step, index));
  const ifPointer = (...headers) => (view.has_pointer ? headers : []);
  const box = table(
    [
      view.unit,
      term(view, "kind"),
      "",
      ...ifPointer("generated", "+ copied"),
      term(view, "mixture", view.has_pointer ? "= P" : "P"),
      term(view, "loss"),
      ...ifPointer(term(view, "alone", "loss, generator alone"), term(view, "push")),
      term(view, "coverage"),
    ],
    rows,
  );
  const note = [
    "This is the plain loss, −log P. By default, ptrgen's training also adds the generator's own cross-entropy and the coverage loss; none of them tells the switch what to do.",
    !view.has_pointer && " This model has no pointer, so it has no switch to train.",
    !view.has_coverage && " This model has no coverage, so that column is only measured.",
  ];
  return {
    node: el("section.costs", {}, heading(`Each ${view.unit} of the reference`, el("small", {}, "loss: ", meanLoss(view))), box, el("p.note", {}, note)),
    show(step, index) {
      markCurrent(rows, index);
      reveal(box, rows[index]);
    },
  };
}

function totalsPanel(player) {
  const { view } = player;
  const { kinds, coverage } = view.details.totals;
  const rows = kinds.map(({ kind, name, words, loss, misses }) =>
    el(
      "tr",
      {},
      el(`td.kind.${kind}`, { tip: () => card(view, "kind") }, name),
      el("td", {}, words),
      el("td", { tip: () => card(view, misses ? "miss" : "loss") }, misses > 0 && el("b.miss", {}, "✕ miss "), loss === null ? "impossible" : chance(loss)),
    ),
  );
  const overlap = el("tr.quiet", {}, el("td", {}, term(view, "coverage")), el("td"), el("td", {}, fixed(coverage)));
  return { node: el("section.totals", {}, heading("Totals by kind"), table(["kind", `${view.unit}s`, "loss"], [...rows, overlap])), show() {} };
}

function departurePanel(player) {
  const { step, free, fed } = player.view.details.departure;
  const note =
    step === null
      ? "It never does: running free, the model writes the reference."
      : `At step ${step + 1}. From there, running free builds on the model's own words, while the loss is measured under teacher forcing, on the reference's. This gap is called exposure bias. Under each word is its probability.`;
  return {
    node: el(
      "section.departure",
      {},
      heading("Where running free leaves the reference"),
      el(".lines", {}, wordLine("Reference", fed, "mark"), wordLine("Running free", free, "mark")),
      el("p.note", {}, note),
    ),
    show() {},
  };
}
