import { Child, type Command, GoneError, PROTOCOL } from "./child.js";
import { ThroughlineError } from "./errors.js";

/** A longer timer fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Calls `throughline rpc`, and starts it again when it has gone. It starts with the first call. */
export class Connection {
  readonly #command: Command;
  readonly #timeoutMs: number;
  #child: Child | undefined;
  #lastId = 0;
  #closing = new AbortController();

  constructor(command: Command, timeoutMs: number) {
    this.#command = command;
    this.#timeoutMs = Math.min(timeoutMs, LONGEST_TIMER_MS);
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  /** Aborts at the next `close`. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  /** The method's result. A call that the child dies on is sent once more: repeating one adds nothing twice. */
  async request<Result>(method: string, params: object): Promise<Result> {
    const id = ++this.#lastId;
    const line = encode(id, method, params);
    try {
      return (await this.#send(id, line)) as Result;
    } catch (error) {
      if (error instanceof GoneError) {
        return (await this.#send(id, line)) as Result;
      }
      throw error;
    }
  }

  async close(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    this.#closing.abort();
    this.#closing = new AbortController();
    await child?.stop();
  }

  #send(id: number, line: string): Promise<unknown> {
    const child = this.#child?.isUsable ? this.#child : new Child(this.#command);
    this.#child = child;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        const message = `throughline did not answer within ${this.#timeoutMs} ms`;
        reject(new ThroughlineError("process", message));
        // The child may hang for good. Other calls that wait for it are sent to the next.
        child.abort(new GoneError(message));
      }, this.#timeoutMs);
      child
        .send(id, line)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }
}

function encode(id: number, method: string, params: object): string {
  try {
    return JSON.stringify({ v: PROTOCOL, id, method, params });
  } catch (cause) {
    throw new ThroughlineError("input", `the arguments of ${method} are not JSON: ${String(cause)}`, { cause });
  }
}
