// Carries out the page's orders.

import { DimwiseError, type Progress } from "../lib/index.js";
import { type Model, Tasks } from "./tasks.js";

export interface Order {
  id: number;
  model: Model;
  task: keyof Tasks;
  operands: unknown[];
}

export type News =
  | { progress: Progress }
  | { id: number; result: unknown }
  | { id: number; failure: { code: string; message: string } };

const send = (news: News) => postMessage(news);
let tasks: Tasks | undefined;
let percentSent: number | undefined;

function tell(progress: Progress): void {
  const percent = Math.floor((100 * progress.done) / progress.total);
  if (percent !== percentSent) send({ progress });
  percentSent = percent;
}

async function serve({ id, model, task, operands }: Order): Promise<void> {
  tasks ??= new Tasks(model, tell);
  try {
    const run = tasks[task].bind(tasks) as (...operands: unknown[]) => Promise<unknown>;
    send({ id, result: await run(...operands) });
  } catch (error) {
    const code = error instanceof DimwiseError ? error.code : "internal-error";
    if (code === "internal-error") tasks = undefined;
    send({
      id,
      failure: { code, message: error instanceof Error ? error.message : String(error) },
    });
  }
}

addEventListener("message", ({ data }: MessageEvent<Order>) => void serve(data));
