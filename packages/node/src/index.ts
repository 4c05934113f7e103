import { resolve } from "node:path";

import { Connection } from "./connection.js";
import { ThroughlineError } from "./errors.js";
import { findProgram } from "./program.js";
import { Session, type SessionOptions } from "./session.js";
import type { Pin, SessionInfo } from "./types.js";

export { type ErrorKind, ThroughlineError } from "./errors.js";
export type { Session, SessionOptions } from "./session.js";
export type * from "./types.js";

/** A compaction may wait ten minutes for a summarizer, if one is configured. */
const DEFAULT_TIMEOUT_MS = 660_000;

export interface Options {
  /** Where the archive and its index live. By default the platform's data folder. */
  home?: string;
  /** The application. The client then reaches no other's sessions. */
  caller?: string;
  /** `postgres://...`, `sqlite:PATH` or `memory:`, or `@FILE` that holds one. By default SQLite in the home. */
  store?: string;
  /** A TOML file of settings. */
  config?: string;
  /** Other flags of `throughline rpc`. */
  flags?: string[];
  /** The program to run. By default THROUGHLINE_BIN, else the one that came with this package. */
  program?: string;
  /** How long a call waits for its answer. */
  timeoutMs?: number;
}

export interface User {
  endUser: string;
  caller?: string;
}

function user({ caller, endUser }: User): object {
  // Without a name, this would be the archive of the whole application.
  if (typeof endUser !== "string") {
    throw new ThroughlineError("usage", `endUser must be a string, not ${JSON.stringify(endUser)}`);
  }
  return { caller, end_user: endUser };
}

/**
 * An archive, served by one child process that starts with the first call.
 *
 * ```ts
 * const line = new Throughline({ home: "archive" });
 * const { request } = await line.session("demo").prepare(messages, { window: 128_000 });
 * ```
 */
export class Throughline {
  readonly #connection: Connection;

  constructor({ home, caller, store, config, flags = [], program, timeoutMs = DEFAULT_TIMEOUT_MS }: Options = {}) {
    // A child that is started again must find the paths, wherever the process has gone since.
    const given = { home: home ? resolve(home) : undefined, config: config ? resolve(config) : undefined, caller };
    const named = Object.entries(given).flatMap(([flag, value]) => (value === undefined ? [] : [`--${flag}=${value}`]));
    // A URL can hold a password, and other users can read a process's arguments.
    const variables: Record<string, string> = store ? { THROUGHLINE_STORE: store } : {};
    const command = { program: program ?? findProgram(), args: ["rpc", ...flags, ...named], variables };
    this.#connection = new Connection(command, timeoutMs);
  }

  /** The id of the program's process, while it runs. */
  get pid(): number | undefined {
    return this.#connection.pid;
  }

  /** One conversation. */
  session(id: string, options: SessionOptions = {}): Session {
    return new Session(this.#connection, id, options);
  }

  /** The caller's own sessions, or one end user's, the last changed first. */
  sessions({ endUser, ...others }: Pick<SessionOptions, "caller" | "endUser" | "host"> = {}): Promise<SessionInfo[]> {
    return this.#connection.request("sessions", { ...others, end_user: endUser });
  }

  /** Erases all of one user's sessions and pins, and gives the sessions' ids. */
  async forgetEndUser(endUser: string, { caller }: { caller?: string } = {}): Promise<string[]> {
    const forgotten = await this.call<{ session: string }[]>("forget", { ...user({ caller, endUser }), all: true });
    return forgotten.map(({ session }) => session);
  }

  /** Keeps a fact or rule in view in all of one user's conversations, and gives the pin's id. */
  async pin(text: string, owner: User): Promise<number> {
    return (await this.call<{ id: number }>("pin", { ...user(owner), text, scope: "user" })).id;
  }

  /** The pins that hold in all of one user's conversations. */
  async pins(owner: User): Promise<Pin[]> {
    return this.call("pins", user(owner));
  }

  /** Removes one of `pins`. */
  async unpin(id: number, owner: User): Promise<void> {
    await this.call("unpin", { ...user(owner), id });
  }

  /** Any method of the RPC. Nothing confines it, so never give it a model's arguments. */
  call<Result = unknown>(method: string, params: object = {}): Promise<Result> {
    return this.#connection.request(method, params);
  }

  /** Ends the child. A later call starts another. */
  close(): Promise<void> {
    return this.#connection.close();
  }
}
