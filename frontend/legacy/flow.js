// One step as a flow: two channels, the switch that scales them, and their sum.

function candidateRow(view, candidate, shares, value, rowTip) {
  return el(
    candidate.blocked ? "li.blocked" : "li",
    { tip: rowTip, "data-id": candidate.id },
    el("span.name", {}, word(candidate.text, candidate.id >= view.vocab_size)),
    bar(...shares),
    candidate.blocked && el("small.block", {}, "blocked"),
    el("span.value", {}, chance(value)),
  );
}

/** Let a click on a runner-up write that word instead, and continue from it. */
function offer(player, row, candidate) {
  const start = [...player.run.steps.slice(0, player.index), candidate].map((w) => w.token);
  row.onclick = () => player.ask({ start });
  row.classList.add("offered");
  const name = row.querySelector(".name");
  name.replaceChildren(el("button", { "aria-label": `Write ${candidate.text} instead` }, ...name.children));
}

function band(channel, [x0, y0, size0], [x1, y1, size1], strong) {
  const middle = (x0 + x1) / 2;
  const curve = (fromY, toX, toY) => `C${middle} ${fromY} ${middle} ${toY} ${toX} ${toY}`;
  const d = `M${x0} ${y0}${curve(y0, x1, y1)}v${size1}${curve(y1 + size1, x0, y0 + size0)}z`;
  return svg(`path.${channel}${strong ? ".strong" : ""}`, { d });
}

/** A band from each word's bar through its slice of the switch to its final bar. */
function drawBands(picture, gate, lists, step) {
  const frame = picture.getBoundingClientRect();
  if (!frame.width) return;
  const place = (node) => {
    const { left, right, top, height } = node.getBoundingClientRect();
    return { left: left - frame.left, right: right - frame.left, top: top - frame.top, height };
  };
  const slot = (list, id) => {
    const row = list.querySelector(`[data-id="${id}"]`);
    return row && place(row);
  };
  const at = place(gate);
  const bands = [];
  for (const [channel, list, own, start] of [
    ["generated", lists.generator, "p_vocab", 0],
    ["copied", lists.pointer, "p_pointer", step.p_gen ?? 1],
  ]) {
    let top = at.top + start * at.height;
    for (const candidate of [...step.candidates].sort((a, b) => b[own] - a[own])) {
      const [from, to] = [slot(list, candidate.id), slot(lists.final, candidate.id)];
      const slice = candidate[channel] * at.height;
      const strong = candidate.id === step.id;
      if (from) {
        const size = candidate[own] * from.height;
        const left = [0, from.top + (from.height - size) / 2, size];
        bands.push(band(channel, left, [at.left, top, slice], strong));
      }
      if (to) {
        const above = channel === "copied" ? candidate.generated : 0;
        const y = to.top + ((1 - candidate.probability) / 2 + above) * to.height;
        const right = [frame.width, y, candidate[channel] * to.height];
        bands.push(band(channel, [at.right, top, slice], right, strong));
      }
      top += slice;
    }
  }
  picture.replaceChildren(...bands);
}

function flowPanel(player) {
  const { view } = player;
  const canChoose = view.live && player.runName === "free";
  const lists = { generator: el("ol"), pointer: el("ol"), final: el("ol") };
  const cardOf = (name, title, note, ...rest) =>
    el(`.card.${name}`, {}, el("h3", {}, title, el("small", {}, note)), ...rest);
  const switchTip = () => tip(view, "p_gen", player.step)();
  const gate = el(view.has_pointer ? ".gate" : ".gate.absent", { tip: switchTip }, el("span.generated"), el("span.copied"));
  const [pGen, pCopy] = [el("b"), el("b")];
  const picture = svg("svg.bands", { "aria-hidden": true });
  const why = el("p.why", { "aria-live": "polite" });
  const known = `from its ${view.generator_size.toLocaleString("en")}-entry vocabulary`;
  const node = el(
    view.only_softmax ? "section.flow.alone" : "section.flow",
    {},
    cardOf("generator", term(view, "generator", "Generate"), known, lists.generator),
    cardOf(
      "pointer",
      term(view, "pointer", "Copy"),
      view.maps.includes("copy_attention") ? "from the source, by a second attention" : "from the source, by attention",
      view.has_pointer ? lists.pointer : el("p.empty", {}, "This model has no pointer."),
    ),
    el(
      ".switch",
      {},
      picture,
      view.has_pointer
        ? el(".factor.generate", { tip: switchTip }, "× p_gen ", pGen)
        : el(".factor.generate", {}, "no switch"),
      gate,
      el(".factor.copy", { tip: switchTip }, view.has_pointer && ["× (1 − p_gen) ", pCopy]),
    ),
    cardOf(
      "final",
      term(view, "mixture", `Next ${view.unit}`),
      [
        view.has_pointer ? "both shares added" : view.only_softmax ? "from one softmax, with no switch and no pointer" : "the generator alone",
        canChoose && !player.suspense && "; click another to continue from it",
      ],
      lists.final,
      why,
    ),
  );
  return {
    node,
    show(step) {
      const rows = (name, key, shares, field) =>
        lists[name].replaceChildren(
          ...step[name].map((i) => {
            const w = step.candidates[i];
            const row = candidateRow(view, w, shares(w), w[field], tip(view, key, step, w));
            row.classList.toggle("chosen", w.id === step.id);
            if (name === "final" && w.id !== step.id && canChoose) offer(player, row, w);
            return row;
          }),
        );
      rows("generator", "generator", (w) => [w.p_vocab, 0], "p_vocab");
      rows("pointer", "pointer", (w) => [0, w.p_pointer], "p_pointer");
      rows("final", "mixture", (w) => [w.generated, w.copied], "probability");
      gate.style.setProperty("--p-gen", step.p_gen ?? 1);
      if (view.has_pointer) [pGen.textContent, pCopy.textContent] = [step.p_gen, step.p_copy].map((share) => chance(share));
      why.textContent = step.why;
      afterLayout(() => drawBands(picture, gate, lists, step));
    },
  };
}
