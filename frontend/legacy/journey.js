// One word's way from the text, through its ids, and back to text.

function journeyStops(view, step, { position, embedded, fed_back: fedBack, stops }) {
  const temporary = step.id >= view.vocab_size;
  const asUnk = (id) => `<unk> ${id}`;
  if (step.miss) return [["In the reference", step.text, "no id stands for it"], ["Scored as", asUnk(step.id), "a miss: it can never be written"]];
  const none = (title, why) => [title, null, why];
  const stopsOnWay =
    position === null
      ? [none("In the text", "it is not there"), none("Embedded as", "the encoder never read it"), none("Pointed at as", "it can only be generated")]
      : [
          ["In the text", view.source[position].text, `position ${position + 1}`],
          ["Embedded as", temporary ? asUnk(embedded) : embedded, temporary ? "the vector that all unknown words share" : "a vector of its own"],
          view.has_pointer
            ? ["Pointed at as", step.id, temporary ? "a temporary id, for this text only" : "its id in the vocabulary"]
            : none("Pointed at as", "this model has no pointer"),
        ];
  return [
    ...stopsOnWay,
    ["Output id", step.id, step.copy_share === null ? "impossible here" : `${percent(step.copy_share)} copied`],
    stops
      ? none("Fed back as", "the output ends here")
      : ["Fed back as", temporary ? asUnk(fedBack) : fedBack, temporary ? "a temporary id has no vector" : "the next step's input"],
    ["Back to text", step.piece ?? step.text, temporary ? "from this text's list of unknown words" : "from the vocabulary"],
  ];
}

function journeyPanel(player) {
  const { view } = player;
  const list = el("ol");
  return {
    node: el("section.journey", {}, heading(`How this ${view.unit} gets from the source to the output`, el("small", {}, "take a step to follow another")), list),
    show(step, index) {
      const stops = journeyStops(view, step, view.details.journey[player.runName][index]);
      list.classList.toggle("copied-word", step.id >= view.vocab_size);
      list.replaceChildren(
        ...stops.map(([title, value, note]) =>
          el(value === null ? "li.skipped" : "li", {}, el("span.quiet", {}, title), el("b", {}, word(String(value ?? "–"))), el("small", {}, note)),
        ),
      );
    },
  };
}
