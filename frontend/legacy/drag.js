// Dragging p_gen within one step. The blend is the player's only model arithmetic: the
// candidates hold the best words at every p_gen, so it needs no server to be exact.

const DRAG_ROWS = 4;

function blend(candidates, pGen) {
  return candidates
    .map((w) => ({ ...w, generated: pGen * w.p_vocab, copied: (1 - pGen) * w.p_pointer }))
    .map((w) => ({ ...w, probability: w.generated + w.copied }))
    .sort((a, b) => b.probability - a.probability);
}

function dragPanel(player) {
  const { view } = player;
  const [list, value, verdict] = [el("ol"), el("b"), el("p.verdict", { "aria-live": "polite" })];
  let pGen;
  let shown;
  function draw(to) {
    pGen = to;
    const step = { ...player.step, p_gen: pGen, p_copy: 1 - pGen };
    const blended = blend(step.candidates, pGen);
    const [winner, was] = [blended, step.candidates].map((words) => words.find((w) => !w.blocked) ?? words[0]);
    const best = blended.slice(0, DRAG_ROWS);
    list.replaceChildren(
      ...best.map((w) => candidateRow(view, w, [w.generated, w.copied], w.probability, tip(view, "mixture", step, w))),
    );
    list.children[best.indexOf(winner)]?.classList.add("chosen");
    slider.style.setProperty("--p-gen", pGen);
    value.textContent = fixed(pGen);
    verdict.replaceChildren("“", word(winner.text), ...(winner.id === was.id ? ["” wins."] : ["” now beats “", word(was.text), "”."]));
  }
  const slider = el("input", {
    type: "range",
    max: 1,
    step: 0.01,
    "aria-label": "p_gen",
    oninput: () => draw(slider.valueAsNumber),
  });
  const fix = (label, changes) => el("button.action", { onclick: () => player.ask(changes()) }, label);
  const atThisStep = () => ({ p_gen_at: [...view.what_if.p_gen_at.filter(([t]) => t !== player.index), [player.index, pGen]] });
  const atEveryStep = () => ({ p_gen: pGen, p_gen_step: null, p_gen_at: [] });
  const hard = el(
    "button.action",
    { "aria-pressed": view.what_if.hard, onclick: () => player.ask({ hard: !view.what_if.hard, p_gen: null, p_gen_step: null, p_gen_at: [] }) },
    "Make the switch hard",
  );
  return {
    node: el(
      "section.drag",
      {},
      el(
        ".handle",
        {},
        heading("What if p_gen were ", value, "?", el("small", {}, "drag it")),
        el(".track", {}, el("span.copy", {}, "0: only copy"), slider, el("span.generate", {}, "1: only generate")),
        view.live && el(".actions", {}, el("span.quiet", {}, "Run again:"), fix("Fix it at this step", atThisStep), fix("Fix it at every step", atEveryStep), hard),
      ),
      el(".card", {}, el("h3", {}, term(view, "mixture", `Next ${view.unit}`), el("small", {}, verdict)), list),
    ),
    show(step) {
      if (step === shown) return; // a resize must not undo a drag
      shown = step;
      slider.value = step.p_gen;
      draw(step.p_gen);
    },
  };
}
