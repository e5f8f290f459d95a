// Making elements. A string is always text, so nothing from a model can become markup.

export type Child = Node | string;

export const byId = <Kind extends HTMLElement = HTMLElement>(id: string) =>
  document.getElementById(id) as Kind;

/** Control characters and those that turn the direction of text are shown as escapes. */
export function printable(text: string): string {
  const hidden = /[^\P{Cc}\n]|[\u202a-\u202e\u2066-\u2069]/gu;
  return text.replace(hidden, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.map((child) => (typeof child === "string" ? printable(child) : child)));
  return made;
}

export const code = (text: string) => element("code", {}, text);
export const note = (text: string) => element("p", { className: "note" }, text);

export function callout(tone: string, heading: string, ...rest: Child[]): HTMLElement {
  return element("p", { className: `callout ${tone}` }, element("b", {}, heading), " ", ...rest);
}

/** The first items, and how many others there are. */
export function abridged<Item>(items: Item[], most: number, make: (item: Item) => Child): Child[] {
  const rest = items.length > most ? [element("small", {}, `and ${items.length - most} more`)] : [];
  return [...items.slice(0, most).map(make), ...rest];
}
