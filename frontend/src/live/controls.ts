// The form below the text box: examples, the model, the reference and the search settings.

import { el } from "../dom.ts";
import type { PageAction, PageControls, SearchField } from "../payload.ts";

function renderSearchField(field: SearchField): Node {
  const { name, minimum: min, maximum: max, value } = field;
  const input = el("input", { type: "number", name, min, max, value, placeholder: field.default });
  return el("label", {}, field.description, input);
}

export function renderControls(
  controls: PageControls,
  onActions: (...actions: PageAction[]) => void,
): HTMLFormElement {
  const examples: HTMLSelectElement = el(
    "select",
    { name: "example", onchange: () => onActions({ example: Number(examples.value) }) },
    el("option", { selected: "", disabled: "" }, "Choose one"),
    controls.examples.map(([value, title]) => el("option", { value }, title)),
  );
  const models: HTMLSelectElement = el(
    "select",
    { name: "model", onchange: () => onActions({ model: models.value }) },
    Object.entries(controls.models).map(([value, description]) =>
      el("option", { value }, `${value}: ${description}`),
    ),
  );
  models.value = controls.model;
  const reference = el("input", {
    name: "reference",
    value: controls.reference,
    placeholder: "What should it write?",
    dir: "auto",
  });
  const onsubmit = (event: Event) => {
    event.preventDefault();
    const values = new FormData(form);
    const changes = Object.fromEntries(
      controls.search_fields.map(({ name }) => [
        name,
        values.get(name) ? Number(values.get(name)) : null,
      ]),
    );
    // An <input> drops line breaks, so an unedited reference is not sent back.
    const isEdited = reference.value !== controls.reference.replace(/[\r\n]/g, "");
    onActions(isEdited ? { reference: reference.value } : {}, { changes });
  };
  const form = el(
    "form.controls",
    { onsubmit },
    el("label", {}, "Example", examples),
    el("label", {}, "Model", models),
    el("label.reference", {}, "Reference", reference),
    controls.search_fields.map(renderSearchField),
    el("button.submit", {}, "Apply"),
  );
  return form;
}
