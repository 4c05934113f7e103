import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";

import { type ErrorKind, ThroughlineError } from "./errors.js";

export const PROTOCOL = 1;
/** How long the child may work on once its parent has gone. */
const LINGER_SECONDS = 2;
const LAST_WORDS_CHARS = 500;
const HELLO = { v: PROTOCOL, id: 0, method: "hello", params: { concurrent: true, linger: LINGER_SECONDS } };

interface Answer {
  v?: number;
  id: number;
  result?: unknown;
  error?: { kind: ErrorKind; message: string };
}

interface Waiting {
  resolve(result: unknown): void;
  reject(error: ThroughlineError): void;
}

export interface Command {
  program: string;
  args: string[];
  variables: Record<string, string>;
}

/** The child ended before it answered. */
export class GoneError extends ThroughlineError {
  constructor(message: string) {
    super("process", message);
  }
}

/** One `throughline rpc` process. Answers come in any order, and each goes to the call of its id. */
export class Child {
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #waiting = new Map<number, Waiting>();
  readonly #closed: Promise<void>;
  #hasFailed = false;
  #partialLine = "";
  #lastWords = "";

  constructor({ program, args, variables }: Command) {
    const env = { ...process.env, ...variables };
    // Apart from our process group, it does not get the Ctrl-C that interrupts a turn.
    const child = spawn(program, args, { env, detached: process.platform !== "win32", windowsHide: true });
    this.#process = child;
    child.on("error", (cause) => {
      this.abort(new ThroughlineError("process", `cannot start ${program}: ${cause.message}`, { cause }));
    });
    this.#closed = new Promise((resolve) => {
      child.on("close", () => {
        this.abort(new GoneError(`throughline ended: ${this.#lastWords.trim() || "it gave no reason"}`));
        resolve();
      });
    });
    // A write fails when the child has ended, which `close` reports.
    child.stdin.on("error", () => undefined);
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => this.#receive(chunk));
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      this.#lastWords = (this.#lastWords + chunk).slice(-LAST_WORDS_CHARS);
    });
    // An idle child does not keep the application from ending. While a call waits, its timer does.
    child.unref();
    for (const pipe of [child.stdin, child.stdout, child.stderr]) {
      (pipe as Socket).unref();
    }
    child.stdin.write(`${JSON.stringify(HELLO)}\n`);
  }

  /** Its process id, while it runs. */
  get pid(): number | undefined {
    return this.#hasFailed ? undefined : this.#process.pid;
  }

  get isUsable(): boolean {
    return !this.#hasFailed;
  }

  send(id: number, line: string): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject });
      this.#process.stdin.write(`${line}\n`);
    });
  }

  /** Ends its input, and kills it if it does not end by itself. */
  async stop(): Promise<void> {
    this.#process.stdin.end();
    const patience = setTimeout(() => this.#process.kill("SIGKILL"), (LINGER_SECONDS + 1) * 1000);
    this.#process.ref();
    await this.#closed;
    clearTimeout(patience);
  }

  /** Fails all that waits, and kills it. */
  abort(failure: ThroughlineError): void {
    this.#hasFailed = true;
    if (this.#process.pid !== undefined) {
      this.#process.kill("SIGKILL");
    }
    this.#waiting.forEach((waiting) => waiting.reject(failure));
    this.#waiting.clear();
  }

  #receive(chunk: string): void {
    // Not `readline`, which also ends a line at U+2028. JSON can hold that as it is.
    const lines = chunk.split("\n");
    lines[0] = this.#partialLine + (lines[0] ?? "");
    this.#partialLine = lines.pop() ?? "";
    try {
      lines.forEach((line) => this.#deliver(JSON.parse(line) as Answer));
    } catch (cause) {
      const garbled = new ThroughlineError("version", "the program does not speak Throughline's RPC", { cause });
      this.abort(cause instanceof ThroughlineError ? cause : garbled);
    }
  }

  #deliver(answer: Answer): void {
    if (answer.v !== PROTOCOL) {
      const mismatch = `the client speaks RPC version ${PROTOCOL}, but throughline speaks version ${answer.v}`;
      throw new ThroughlineError("version", mismatch);
    }
    if (answer.id === HELLO.id && answer.error) {
      throw new ThroughlineError("version", "the throughline program is older than this client; update it");
    }
    const waiting = this.#waiting.get(answer.id);
    this.#waiting.delete(answer.id);
    if (answer.error) {
      waiting?.reject(new ThroughlineError(answer.error.kind, answer.error.message));
    } else {
      waiting?.resolve(answer.result);
    }
  }
}
