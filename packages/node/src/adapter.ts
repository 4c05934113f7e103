// What surrounds each call of the engine by the middleware: its settings, how it fails, and who is told.

import { debuglog } from "node:util";

import { ThroughlineError } from "./errors.js";
import type { Session } from "./session.js";
import { recordSpan } from "./telemetry.js";
import type { Access, Report, Settings, Tool } from "./types.js";

export const SEARCH = "history_search";
export const READ = "history_read";
export const PIN = "history_pin";

/** The application's own mistakes, and a summary that it declared indispensable. */
const ALWAYS_THROWN = new Set(["usage", "model"]);
/** These are about one history, and say nothing of the store or the program. */
const OF_ONE_HISTORY = new Set(["input", "cannot_fit", "not_found", "ambiguous"]);
/** A call that failed slowly is not repeated for so many times as long. */
const PAUSE_FACTOR = 5;
const SLOW_MS = 2_000;
const LONGEST_PAUSE_MS = 60_000;

const debug = debuglog("throughline");

export interface AdapterSettings extends Settings {
  /** Whether the model can make a note hold for the rest of its chat. */
  mayPin?: boolean;
  /** Whether the model can search the other chats of its end user. */
  earlierChats?: boolean;
  /** Whether the application itself sends only the newest messages. The older ones then count as compacted. */
  slidingWindow?: boolean;
  /** Documents that stay in view whole. */
  keepInView?: string | readonly string[];
  onCompact?: (report: Report) => unknown;
  /** By default the history is sent on when the store or the program fails. */
  onError?: "continue" | "raise";
}

/** What all sessions of one client have in common. */
class ClientState {
  /** The failure of the store or the program that has not ended yet. */
  outage: ThroughlineError | undefined;
  pausedUntil = 0;
  readonly warned = new Set<string>();
  readonly tools = new Map<string, Tool[]>();
}

const states = new WeakMap<object, ClientState>();

export class Adapter {
  readonly settings: Settings;
  readonly access: Required<Access>;
  readonly documents: string;
  readonly throws: boolean;
  readonly #onCompact: AdapterSettings["onCompact"];
  readonly #state: ClientState;
  /** The session for the SDK's prompts. It holds the whole history, so what a prompt lacks was taken out. */
  readonly chat: Session;

  constructor(session: Session, given: AdapterSettings) {
    const { mayPin = false, earlierChats = false, slidingWindow, keepInView = [], onCompact, onError, ...settings } = given;
    if (onError !== undefined && onError !== "continue" && onError !== "raise") {
      throw new ThroughlineError("usage", `onError must be "continue" or "raise", not ${JSON.stringify(onError)}`);
    }
    if (earlierChats && session.endUser === undefined) {
      throw new ThroughlineError("usage", "earlierChats needs an endUser, or a model could search every user's chats");
    }
    this.settings = settings;
    this.access = { mayPin, earlierChats };
    this.documents = [keepInView].flat().map(asDocument).join("\n\n");
    this.throws = onError === "raise";
    this.chat = session.with({ format: "openai-chat", whole: true, sliding: slidingWindow, failFast: !this.throws });
    this.#onCompact = onCompact;
    this.#state = states.get(session.connection) ?? new ClientState();
    states.set(session.connection, this.#state);
  }

  get outage(): ThroughlineError | undefined {
    return this.#state.outage;
  }

  get toolNames(): string[] {
    return this.access.mayPin ? [SEARCH, READ, PIN] : [SEARCH, READ];
  }

  /** Empty until the program has described them. */
  get tools(): Tool[] {
    return this.#state.tools.get(JSON.stringify(this.access)) ?? [];
  }

  async describeTools(): Promise<void> {
    if (this.tools.length === 0) {
      this.#state.tools.set(JSON.stringify(this.access), await this.chat.tools(this.access));
    }
  }

  /** Undefined if it fails. What follows a reply must not cost the application that reply, so it never throws. */
  async tolerated<Result>(work: () => Promise<Result>, { mayThrow = false } = {}): Promise<Result | undefined> {
    const started = performance.now();
    if (started < this.#state.pausedUntil && !this.throws) {
      return undefined;
    }
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof ThroughlineError) || (mayThrow && (this.throws || ALWAYS_THROWN.has(error.kind)))) {
        throw error;
      }
      this.#noteFailure(error, performance.now() - started);
      return undefined;
    }
  }

  /** Takes the report of a request that was archived. Of a compaction it tells the log, the tracer and the application. */
  async prepared(report: Report, started: number): Promise<void> {
    if (this.#state.outage) {
      debug("back, and archiving what came meanwhile");
      this.#state.outage = undefined;
    }
    if (!report.compacted) {
      return;
    }
    debug("compacted session %j from %d to %d tokens", report.session, report.tokensBefore, report.tokensAfter);
    await recordSpan("throughline.compact", started, report.session, {
      policy: report.policy,
      gate: report.decision.gate ?? undefined,
      budget: report.budget,
      tokens_before: report.tokensBefore,
      tokens_after: report.tokensAfter,
      messages_before: report.messagesBefore,
      messages_after: report.messagesAfter,
    });
    new Promise((resolve) => resolve(this.#onCompact?.(report))).catch((error: unknown) => warn("onCompact failed", error));
  }

  #noteFailure(error: ThroughlineError, milliseconds: number): void {
    if (OF_ONE_HISTORY.has(error.kind)) {
      if (!this.#state.warned.has(error.kind)) {
        warn("Throughline left a history as it is", error);
      }
      this.#state.warned.add(error.kind);
      return;
    }
    if (!this.#state.outage) {
      warn("Throughline has failed, so nothing new is archived or left out until it is back", error);
    }
    this.#state.outage = error;
    if (milliseconds >= SLOW_MS) {
      this.#state.pausedUntil = performance.now() + Math.min(milliseconds * PAUSE_FACTOR, LONGEST_PAUSE_MS);
    }
  }
}

function asDocument(text: string): string {
  return `<document>\n${text.replace(/<(?=\s*\/?\s*document\b)/gi, "&lt;")}\n</document>`;
}

function warn(consequence: string, error: unknown): void {
  process.emitWarning(`${consequence}: ${error instanceof Error ? error.message : String(error)}`, "ThroughlineWarning");
}
