import type { Connection } from "./connection.js";
import { ThroughlineError } from "./errors.js";
import type {
  Access,
  Branch,
  Failure,
  Format,
  Found,
  Ingested,
  NoteRequest,
  Outcome,
  Page,
  Pin,
  Prepared,
  Report,
  Settings,
  Status,
  Tool,
  ToolReply,
  Usage,
} from "./types.js";

export interface SessionOptions {
  /** The application. Each has an archive of its own. */
  caller?: string;
  /** The application's user. Each has an archive of their own. */
  endUser?: string;
  /** The namespace of the id. */
  host?: string;
  /** The folder whose pins hold here. By default the process's. */
  project?: string;
  /** The session that a new one goes on from. */
  parent?: string;
  /** Detected by default. */
  format?: Format;
  /** Whether each history is whole. What one lacks was then taken out, and the model cannot find it. */
  whole?: boolean;
  /** The same, but that a history may lack its oldest part, which then counts as compacted. */
  sliding?: boolean;
  /** Whether a store that takes over ten seconds for a call has failed. */
  failFast?: boolean;
}

interface IndexedAnswer {
  request: unknown;
  list?: string | null;
  sources?: (number | null)[];
  unchanged: boolean;
  leaves_out: boolean;
  note?: object;
  report: object;
}

/** One conversation. It is begun by its first history or pin, and none of its methods can name another. */
export class Session {
  readonly id: string;
  readonly #connection: Connection;
  readonly #options: SessionOptions;
  /** The history that this object was given last. Others may have moved the session's current branch since. */
  #branch: Branch = {};

  constructor(connection: Connection, id: string, options: SessionOptions) {
    // Without an id, the program would choose a session.
    if (typeof id !== "string" || !id.trim()) {
      throw new ThroughlineError("usage", `a session's id must be a string that is not blank, not ${JSON.stringify(id)}`);
    }
    this.id = id;
    this.#connection = connection;
    this.#options = { ...options };
  }

  get endUser(): string | undefined {
    return this.#options.endUser;
  }

  /** For the adapter. */
  get connection(): Connection {
    return this.#connection;
  }

  /** For the adapter: the same conversation with histories of another kind, or another of the same user. */
  with(kind: Pick<SessionOptions, "format" | "whole" | "sliding" | "failFast">, id = this.id): Session {
    return new Session(this.#connection, id, { ...this.#options, ...kind });
  }

  /**
   * Archives a history, compacts it when that is due, and gives what to send.
   *
   * `history` is a list of messages or a whole request: all of it, or the last result and what came since.
   */
  async prepare<History extends object>(history: History, settings: Settings = {}): Promise<Prepared<History>> {
    const params = { ...snakeCase(settings), ...this.#history(history), by_index: true };
    const answer = await this.#call<IndexedAnswer>("prepare", params);
    const request = answer.request === null ? history : (withOwnMessages(answer, history) as History);
    const report = camelCase<Report>(answer.report);
    this.#branch = { view: report.view };
    const note = answer.note && camelCase<NoteRequest>(answer.note);
    return { request, unchanged: answer.unchanged, report, sources: answer.sources, leavesOut: answer.leaves_out, note };
  }

  /** What `prepare` would decide. Nothing is stored. */
  status(history: object, settings: Settings = {}): Promise<Status> {
    return this.#call("status", { ...snakeCase(settings), ...this.#history(history) });
  }

  /** Takes how a request went. Usage calibrates our count, and an overflow makes the next `prepare` compact. */
  async observe(prepared: Prepared<unknown>, outcome: Outcome): Promise<void> {
    const params = "usage" in outcome ? { usage: snakeCase(outcome.usage) } : outcome;
    await this.#call("observe", { ...params, view: prepared.report.view });
  }

  /** Takes what a provider's SDK threw, and says what it means. After "overflow" or "too_large", prepare and send again. */
  async observeError(prepared: Prepared<unknown>, error: unknown): Promise<Failure> {
    const params = { view: prepared.report.view, error: providerError(error) };
    return (await this.#call<{ failure: Failure }>("observe", params)).failure;
  }

  /** Takes the model's answer to `Prepared.note`, or null if it failed or called a tool. */
  async note(asked: NoteRequest, text: string | null, usage?: Usage): Promise<void> {
    await this.#call("note", { id: asked.id, text, usage: usage && snakeCase(usage) });
  }

  /** Archives what is new in a history, such as the last reply. */
  async ingest(history: object): Promise<Ingested> {
    const ingested = await this.#call<Ingested>("ingest", this.#history(history));
    this.#branch = { leaf: ingested.leaf };
    return ingested;
  }

  /** The best passages of this conversation. */
  search(query: string, options: { maxTokens?: number } = {}): Promise<Found> {
    return this.#call("search", { query, max_tokens: options.maxTokens });
  }

  /** One archived message by its number, from the line `offset` on. */
  async read(reference: number, options: { offset?: number } = {}): Promise<Page> {
    return camelCase(await this.#call("read", { reference, offset: options.offset }));
  }

  /** The recovery tools to offer the model. */
  tools(access: Access = {}): Promise<Tool[]> {
    return this.#connection.request("tools", snakeCase(access));
  }

  /** The result of a model's call, as JSON. It reads only this object's last history. A failure is a result too. */
  async tool(name: string, args: unknown, options: Access & { branch?: Branch } = {}): Promise<string> {
    return JSON.stringify(await this.lookUp(name, args, options));
  }

  /** The same as an object, which with `attachments` also has the pictures and documents that were read. */
  lookUp(name: string, args: unknown, options: Access & { branch?: Branch; attachments?: boolean } = {}): Promise<ToolReply> {
    const { branch = this.#branch, ...access } = options;
    return this.#call("tool", { ...branch, name, arguments: parsed(args), ...snakeCase(access) });
  }

  /** The whole original history. */
  async export(options: { to?: Format } = {}): Promise<unknown> {
    return (await this.#call<{ request: unknown }>("export", { to: options.to })).request;
  }

  /** Keeps a fact or rule in every checkpoint, and gives the pin's id. */
  async pin(text: string): Promise<number> {
    return (await this.#call<{ id: number }>("pin", { text })).id;
  }

  /** The pins that hold here. */
  pins(): Promise<Pin[]> {
    return this.#call("pins", {});
  }

  /** Removes one of `pins`. */
  async unpin(id: number): Promise<void> {
    await this.#call("unpin", { id });
  }

  /** Removes the conversation from the archive. */
  async forget(): Promise<void> {
    await this.#call("forget", {});
    this.#branch = {};
  }

  #history(history: object): object {
    const { format, parent, whole, sliding } = this.#options;
    return { request: history, format, parent, ...(sliding ? { sliding } : { whole }) };
  }

  #call<Result>(method: string, params: object): Promise<Result> {
    const { caller, endUser, host, project, failFast } = this.#options;
    const address = { session: this.id, caller, end_user: endUser, host, project, fail_fast: failFast };
    return this.#connection.request(method, { ...params, ...address });
  }
}

/** Puts the caller's objects where the answer has only their indexes. */
function withOwnMessages({ request, list, sources = [] }: IndexedAnswer, history: object): unknown {
  const listOf = (body: unknown): unknown[] =>
    Array.isArray(body) ? body : ((body as Record<string, unknown[]>)[list ?? ""] ?? []);
  const given = listOf(history);
  const messages = listOf(request);
  sources.forEach((source, at) => {
    if (source !== null) {
      messages[at] ??= given[source];
    }
  });
  return request;
}

/** What is no JSON stays text, for which the tool tells the model what it takes. */
export function parsed(args: unknown): unknown {
  try {
    return typeof args === "string" ? JSON.parse(args || "{}") : args;
  } catch {
    return args;
  }
}

/** The status and the body, as the providers' SDKs and the AI SDK name them. */
function providerError(error: unknown): object {
  const fields = Object(error) as Record<string, unknown>;
  const isStatus = (value: unknown): boolean => Number.isInteger(value) && Number(value) >= 100 && Number(value) < 600;
  const status = [fields.statusCode, fields.status].find(isStatus);
  const body = fields.responseBody || (error instanceof Error ? (fields.error ?? error.message) : error);
  return { status, body: body ?? "" };
}

function snakeCase(fields: object): object {
  return withKeys(fields, (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
}

function camelCase<Result>(fields: object): Result {
  return withKeys(fields, (key) => key.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase())) as Result;
}

function withKeys(fields: object, rename: (key: string) => string): object {
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [rename(key), value]));
}
