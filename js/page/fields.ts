// The fields for sizes to try, and for shapes to free.

import type { Report, Sizes } from "../lib/index.js";
import { abridged, byId, code, element, note } from "./dom.js";
import type { Dims, Shapes } from "./tasks.js";

const mostFields = 200;

function field(name: string, properties: Partial<HTMLInputElement>): HTMLInputElement {
  return element("input", { name, autocomplete: "off", spellcheck: false, ...properties });
}

const labelled = (input: HTMLInputElement) => element("label", {}, code(input.name), input);

/** "224", "1..512" or "1..". Undefined for anything else. */
function sizesIn(text: string): Dims[string] | undefined {
  const found = /^(\d{1,15})(\s*(?:\.{2,3}|[-–])\s*(\d{1,15})?)?$/.exec(text);
  if (!found) return undefined;
  const [least, most] = [Number(found[1]), found[3] === undefined ? null : Number(found[3])];
  if (!found[2]) return least;
  return most === null || least <= most ? [least, most] : undefined;
}

export class Fields {
  #sizes: HTMLInputElement[];
  #shapes: HTMLInputElement[];
  #report: Report;

  constructor(report: Report, onInput: () => void) {
    this.#report = report;
    this.#sizes = Object.entries(report.symbols).map(([name, { from }]) =>
      field(name, { placeholder: from === "input" ? "any" : "by contents", oninput: onInput }),
    );
    this.#shapes = report.inputs.flatMap((name) => {
      const shape = report.values[name]?.shape;
      return shape?.length
        ? [field(name, { defaultValue: shape.map((size) => size ?? -1).join(", ") })]
        : [];
    });
    const hint =
      this.#sizes.length > 0
        ? "Type a size, or a range such as 1..512."
        : "No size is dynamic. Free can change that.";
    byId("fields").replaceChildren(...abridged(this.#sizes, mostFields, labelled), note(hint));
    byId("shapes").replaceChildren(...abridged(this.#shapes, mostFields, labelled));
  }

  /** Throws an error that names the first field which holds no size. */
  dims(): Dims {
    const typed = this.#sizes.map((input) => {
      const text = input.value.normalize("NFKC").trim();
      const sizes = sizesIn(text);
      const isWrong = text !== "" && sizes === undefined;
      input.ariaInvalid = String(isWrong);
      return { name: input.name, text, sizes, isWrong };
    });
    const wrong = typed.find(({ isWrong }) => isWrong);
    if (wrong)
      throw new Error(
        `${wrong.name}: '${wrong.text}' is not a size such as 224, or a range such as 1..512`,
      );
    return Object.fromEntries(
      typed.flatMap(({ name, sizes }) => (sizes === undefined ? [] : [[name, sizes]])),
    );
  }

  /** Without the sizes that depend on contents, which no rewrite can pin. */
  inputDims(): Dims {
    const isOfInput = ([name]: [string, unknown]) => this.#report.symbols[name]?.from === "input";
    return Object.fromEntries(Object.entries(this.dims()).filter(isOfInput));
  }

  /** Those that the user has changed. */
  shapes(): Shapes {
    const changed = this.#shapes.filter(
      ({ value, defaultValue }) => value.trim() && value !== defaultValue,
    );
    const axesIn = (text: string) =>
      text
        .replace(/^\s*[[(]|,?\s*[\])]\s*$/g, "")
        .split(",")
        .map((axis) => axis.trim());
    return Object.fromEntries(changed.map(({ name, value }) => [name, axesIn(value)]));
  }

  /** The first field that changes gets the focus, since the button that did this will go. */
  put(sizes: Sizes): void {
    const changed = this.#sizes.filter(({ name }) => Object.hasOwn(sizes, name));
    for (const input of changed) input.value = String(sizes[input.name]);
    changed[0]?.focus();
  }
}
