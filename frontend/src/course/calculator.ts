// The hand calculator. Python computes every number from the fields that this view submits.

import { el, renderBar, renderHeading, renderWord } from "../dom.ts";
import type { CalculatorField, CalculatorPayload, CalculatorTable, IdRow } from "../payload.ts";
import "./calculator.css";

export type SubmitFields = (fields: Record<string, string>) => void;

function renderIdRow({ title, subtitle, words }: IdRow): Node {
  const chips = words.map(([text, id, isTemporary]) =>
    el("span", {}, renderWord(text, isTemporary), el("small", {}, `${id}`)),
  );
  return el("div", {}, renderHeading(title, el("small", {}, subtitle)), el(".chips", {}, chips));
}

function renderTable(table: CalculatorTable): Node[] {
  const renderRow = (cells: string[], rowIndex: number) =>
    cells.map((text, i) => {
      const sizes = table.columns[i]?.includes("+") && table.bars[rowIndex];
      return el("td", {}, sizes && renderBar(sizes[0], sizes[1]), el("bdi", {}, text));
    });
  const header = table.columns.map((column) => el("th", {}, column));
  const rows = table.rows.map((cells, i) => el("tr", {}, renderRow(cells, i)));
  const download = { href: `data:text/csv;base64,${table.csv_base64}`, download: table.file_name };
  const body = el("table", {}, el("thead", {}, el("tr", {}, header)), el("tbody", {}, rows));
  return [
    renderHeading(table.title, el("small", {}, table.subtitle), el("a", download, "CSV")),
    el(".table", { tabindex: 0 }, body),
    ...(table.note ? [el("p.note", {}, table.note)] : []),
  ];
}

/** Its inputs are created once, so that a result never disturbs the text or caret of one. */
export class CalculatorView {
  readonly root: HTMLElement;
  readonly #inputs = new Map<string, HTMLInputElement>();
  readonly #editedNames = new Set<string>();
  readonly #results: HTMLElement[];
  readonly #alert = el("p.notice", { role: "alert" });
  readonly #submit: SubmitFields | undefined;

  /** Without `submit`, the fields are read-only. */
  constructor({ sections }: CalculatorPayload, submit?: SubmitFields) {
    this.#submit = submit;
    this.#results = sections.map(() => el(".results"));
    this.root = el(
      ".player.calculator",
      {},
      el("p.note", {}, "Set by hand: there is no network here, only the functions it would call."),
      sections.map(({ view, fields }, i) => {
        const labels = fields.map((field) => this.#renderField(field));
        return el(`section.${view}`, {}, el(".fields", {}, labels), this.#results[i]);
      }),
    );
  }

  update({ sections, error_message }: CalculatorPayload, isRevealed: boolean): void {
    if (!isRevealed) this.#editedNames.clear();
    sections.forEach(({ fields, id_rows, table }, i) => {
      for (const { name, value } of fields) {
        const input = this.#inputs.get(name) as HTMLInputElement;
        input.readOnly = !isRevealed || !this.#submit;
        if (!this.#editedNames.has(name)) input.value = value;
      }
      const results = [
        ...(id_rows.length ? [el(".ids", {}, id_rows.map(renderIdRow))] : []),
        ...(table ? renderTable(table) : []),
      ];
      this.#results[i]?.replaceChildren(...(isRevealed ? results : []));
    });
    this.#alert.textContent = error_message;
    if (error_message) this.root.append(this.#alert);
    else this.#alert.remove();
  }

  #renderField({ name, label }: CalculatorField): Node {
    const input = el("input", {
      name,
      spellcheck: "false",
      autocapitalize: "off",
      oninput: () => this.#editedNames.add(name),
      onchange: () =>
        this.#submit?.(Object.fromEntries([...this.#inputs].map(([k, { value }]) => [k, value]))),
    });
    this.#inputs.set(name, input);
    return el("label", {}, label, input);
  }
}
