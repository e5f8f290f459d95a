// The line that tells of work under way, with the button that cancels it.

import type { Progress } from "../lib/index.js";
import { byId, printable } from "./dom.js";

const [stage, bar, cancel] = [byId("stage"), byId<HTMLProgressElement>("progress"), byId("cancel")];
/** Work that ends sooner would only make the line flicker. */
const patience = 200;
const shown = new Set<{ label: string }>();

function update(): void {
  const latest = [...shown].at(-1);
  stage.textContent = latest ? printable(latest.label) : "";
  bar.hidden = cancel.hidden = !latest;
  if (!latest) bar.removeAttribute("value");
}

export async function during<Result>(label: string, work: Promise<Result>): Promise<Result> {
  const entry = { label };
  const timer = setTimeout(() => {
    shown.add(entry);
    update();
  }, patience);
  try {
    return await work;
  } finally {
    clearTimeout(timer);
    shown.delete(entry);
    update();
  }
}

/** What follows the last byte takes a time that is not known. */
export function showProgress({ done, total }: Progress): void {
  if (done < 0.99 * total) bar.value = done / total;
  else bar.removeAttribute("value");
}
