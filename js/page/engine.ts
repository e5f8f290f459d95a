// A worker, as the page sees it.

import type { Progress } from "../lib/index.js";
import type { Model, Tasks } from "./tasks.js";
import type { News, Order } from "./worker.js";

export class Cancelled extends Error {}

interface Waiting {
  resolve(result: never): void;
  reject(error: Error): void;
}

/** It starts when it is first asked something, and again after it was stopped. */
export class Engine {
  #worker: Worker | undefined;
  #waiting = new Map<number, Waiting>();
  #latest = 0;

  constructor(
    private readonly model: Model,
    private readonly onProgress: (progress: Progress) => void,
  ) {}

  ask<Task extends keyof Tasks>(task: Task, ...operands: Parameters<Tasks[Task]>) {
    const order: Order = { id: ++this.#latest, model: this.model, task, operands };
    (this.#worker ??= this.#start()).postMessage(order);
    return new Promise<Awaited<ReturnType<Tasks[Task]>>>((resolve, reject) => {
      this.#waiting.set(order.id, { resolve, reject });
    });
  }

  /** Ends the work, and frees all its memory. What was awaited fails. */
  stop(reason: Error = new Cancelled()): void {
    this.#worker?.terminate();
    this.#worker = undefined;
    for (const waiting of this.#waiting.values()) waiting.reject(reason);
    this.#waiting.clear();
  }

  #start(): Worker {
    const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
    worker.addEventListener("error", () =>
      this.stop(new Error("the page's worker could not start")),
    );
    worker.addEventListener("message", ({ data }: MessageEvent<News>) => {
      if (worker !== this.#worker) return;
      if ("progress" in data) return this.onProgress(data.progress);
      const waiting = this.#waiting.get(data.id);
      this.#waiting.delete(data.id);
      if ("result" in data) waiting?.resolve(data.result as never);
      else waiting?.reject(Object.assign(new Error(), data.failure));
    });
    return worker;
  }
}
