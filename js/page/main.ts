// How models reach the page: picked, dropped, or as an example.

import { byId } from "./dom.js";
import { Cancelled } from "./engine.js";
import { Session } from "./session.js";
import type { Model, RewriteKind } from "./tasks.js";
import { failureView } from "./views.js";

let shown: Session | undefined;
/** It takes the place of `shown` only once its file has proved to be a model. */
let opening: Session | undefined;

function fail(error: unknown): void {
  if (error instanceof Cancelled) return;
  byId("failure").replaceChildren(failureView(error));
  byId("failure").scrollIntoView({ block: "nearest" });
}

async function open(model: Model, next?: Model): Promise<void> {
  byId("failure").replaceChildren();
  opening?.close();
  const session = (opening = new Session(model));
  try {
    await session.open();
  } catch (error) {
    session.close();
    throw error;
  } finally {
    if (opening === session) opening = undefined;
  }
  shown?.close();
  shown = session;
  byId("welcome").hidden = true;
  byId("bench").hidden = false;
  session.show();
  if (next) await compare(session, next);
}

function compare(session: Session, next: Model): Promise<void> {
  return session.compare(next, () => void open(next, session.model).catch(fail));
}

/** Beside an .onnx file, other files are its external data. Of two models, the older is the old one. */
async function take(files: File[]): Promise<void> {
  const named = files.filter(({ name }) => /\.onnx$/i.test(name));
  const models = named.length > 0 ? named : files;
  if (models.length > 2)
    throw new Error(`these are ${models.length} models: open one, or two to compare them`);
  const data = files.filter((file) => !models.includes(file));
  const [first, second] = models
    .toSorted((a, b) => a.lastModified - b.lastModified)
    .map((file) => ({ file, data }));
  if (first) await open(first, second);
}

async function openExample(name: string): Promise<void> {
  const response = await fetch(`examples/${name}`);
  if (!response.ok) throw new Error(`the example ${name} could not be loaded: ${response.status}`);
  await take([new File([await response.blob()], name)]);
}

function onPick(button: string, picker: string, use: (files: File[]) => Promise<void>): void {
  const input = byId<HTMLInputElement>(picker);
  byId(button).onclick = () => input.click();
  input.onchange = () => {
    use([...input.files!]).catch(fail);
    // Or else the same file could not be picked again.
    input.value = "";
  };
}

onPick("open", "models", take);
onPick("compare", "next", async ([file]) => file && shown && compare(shown, { file, data: [] }));

for (const button of document.querySelectorAll<HTMLElement>("[data-example]")) {
  button.onclick = () => void openExample(button.dataset.example!).catch(fail);
}
for (const button of document.querySelectorAll<HTMLElement>("[data-rewrite]")) {
  button.onclick = () => void shown?.rewrite(button.dataset.rewrite as RewriteKind);
}

const cancel = () => (opening ?? shown)?.cancel();
byId("cancel").onclick = cancel;
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && !byId("cancel").hidden) cancel();
});

for (const type of ["dragover", "dragleave", "drop"] as const) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") take([...event.dataTransfer.files]).catch(fail);
  });
}
