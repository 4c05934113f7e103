// Asks `throughline plugin`, one process for each request.

import { execFile } from "node:child_process";

import { COMMAND } from "./command.ts";

const PATIENCE_MILLISECONDS = 20_000;
const MAX_ANSWER_BYTES = 64 << 20;

export interface ToolSpec {
  name: string;
  description: string;
  parameters: { type: "object"; properties: Record<string, object>; required: string[] };
}

/** A session, with its log or its content if that should be archived first. */
export interface Session {
  session: string;
  folder: string;
  log?: string | undefined;
  export?: object;
}

/** A message that the model sees now. */
export interface HeldMessage {
  id: string;
  calls: string[];
  results: string[];
}

export interface Situation {
  tokens: number;
  window: number | undefined;
  /** The size at which the host compacts by itself. */
  limit?: number | undefined;
  model: string | undefined;
  /** The seconds since the last request. */
  idle: number;
}

/** The last request with the question for a hand-over note at its end. */
export interface Question {
  id: string;
  request: object;
}

export interface Due {
  /** Why to compact before the host would. */
  reason?: string;
  question?: Question | null;
}

export interface NoteAnswer {
  /** There is none if the model failed, was cut off or called a tool. */
  text: string | undefined;
  usage: { input: number; cache_read: number; output: number };
}

export interface Context {
  messages: HeldMessage[];
  tokens: number | undefined;
  window: number | undefined;
  /** Whether the host can keep a message and drop later ones. */
  allows_gaps: boolean;
  /** Why it is early, if it is. */
  reason?: string | undefined;
}

export interface Compaction {
  checkpoint: string;
  /** Indexes of the messages that stay. */
  kept: number[];
  /** One line for the user. */
  notice: string;
  /** A few words for the status line. */
  label: string;
}

export interface CommandAnswer {
  /** For the user alone. */
  text: string;
  /** For the model. */
  context?: string;
}

/** A picture or a PDF, with its bytes in base64, or a picture's address. */
export type Attachment = { media_type: string; data: string; name?: string } | { url: string };

/** What the model gets for a call. */
export interface ToolReply {
  text: string;
  attachments: Attachment[];
}

export function causeOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export class Client {
  readonly #host: string;

  constructor(host: string) {
    this.#host = host;
  }

  /** There are none if the program does not run. */
  tools(): Promise<ToolSpec[]> {
    return this.#ask<ToolSpec[]>({ action: "tools" }).catch(() => []);
  }

  /** Never fails: the next call archives what this one did not. */
  async archive(session: Session): Promise<void> {
    await this.#ask({ action: "archive", ...session }).catch(() => undefined);
  }

  /** Most answers need no history, which can be dear to get. A question needs the last `request`. Never fails. */
  async due(session: () => Promise<Session>, context: Situation, request?: object): Promise<Due> {
    try {
      const first = { action: "due", context, asking: request && { request: {} } };
      const { wants_history } = await this.#ask<{ wants_history?: true }>(first);
      return wants_history ? await this.#ask({ ...first, ...(await session()), asking: request && { request } }) : {};
    } catch {
      return {};
    }
  }

  /** For a compaction that the user has asked for. Never fails. */
  async question(session: Session, context: Situation, request: object, focus?: string): Promise<Question | undefined> {
    const asked = this.#ask<Due>({ action: "question", ...session, context, asking: { request }, focus });
    return (await asked.catch(() => undefined))?.question ?? undefined;
  }

  async note(session: Session, id: string, answer: NoteAnswer): Promise<void> {
    await this.#ask({ action: "note", ...session, id, ...answer });
  }

  /** What the model of a new session should see. */
  async opening(folder: string): Promise<string | undefined> {
    const answer = await this.#ask<{ text: string | null }>({ action: "start", folder }).catch(() => undefined);
    return answer?.text ?? undefined;
  }

  /** `line` is what the user typed after /throughline. */
  command(session: Session, line: string): Promise<CommandAnswer> {
    return this.#ask({ action: "command", ...session, line });
  }

  /** `waited` is the milliseconds that the user has waited for a note. */
  compact(session: Session, context: Context, focus?: string, waited?: number): Promise<Compaction> {
    return this.#ask({ action: "compact", ...session, context, focus, waited });
  }

  async call(session: Session, name: string, args: unknown): Promise<ToolReply> {
    const request = { action: "tool", ...session, name, arguments: args, attachments: true };
    const { attachments = [], ...answer } = await this.#ask<{ error?: string; attachments?: Attachment[] }>(request);
    if (answer.error !== undefined) {
      throw new Error(answer.error);
    }
    return { text: JSON.stringify(answer), attachments };
  }

  /** The passages out of view that a new prompt clearly points to. Never fails, since the prompt must go on. */
  async recall(session: Session, prompt: string): Promise<string | undefined> {
    const asked = this.#ask<{ text?: string | null }>({ action: "recall", ...session, prompt });
    return (await asked.catch(() => undefined))?.text ?? undefined;
  }

  #ask<Answer>(request: object): Promise<Answer> {
    const [program = "throughline", ...options] = COMMAND;
    const limits = { timeout: PATIENCE_MILLISECONDS, maxBuffer: MAX_ANSWER_BYTES };
    const printed = new Promise<string>((resolve, reject) => {
      const child = execFile(program, [...options, "plugin", this.#host], limits, (error, stdout, stderr) => {
        if (error) {
          reject(new Error((stderr.trim() || error.message).split("\n")[0]));
        } else {
          resolve(stdout);
        }
      });
      // A program that ends early breaks the pipe, and its exit tells why.
      child.stdin?.on("error", () => undefined);
      child.stdin?.end(JSON.stringify(request));
    });
    return printed.then((json) => JSON.parse(json) as Answer);
  }
}
