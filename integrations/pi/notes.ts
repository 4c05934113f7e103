// Asks the agent's own model for a hand-over note, in the background.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

import type { Client, NoteAnswer, Question, Session, Situation } from "../shared/client.ts";

const DEADLINE_MILLISECONDS = 180_000;
/** How long /compact waits for a note. */
const MANUAL_MILLISECONDS = 30_000;
/** Of these, pi shows a request as it goes on the wire, so that we can tell whether the provider could run a tool. */
const KNOWN_APIS = /^(anthropic-messages|openai-completions|.*-responses)$/;

export class Notes {
  readonly #client: Client;
  /** The last request as it was sent. pi's own list of messages lacks what settings and extensions have changed. */
  #request: object | undefined;
  #headers: Record<string, string | null> | undefined;
  #pending: { stop: AbortController; stored: Promise<void> } | undefined;

  constructor(pi: ExtensionAPI, client: Client) {
    this.#client = client;
    pi.on("before_provider_request", ({ payload }, { model }) => {
      this.#request = KNOWN_APIS.test(model?.api ?? "") ? (payload as object) : undefined;
    });
    pi.on("before_provider_headers", ({ headers }) => {
      this.#headers = headers;
    });
    pi.on("model_select", () => {
      this.#request = undefined;
    });
    pi.on("session_tree", () => this.reset());
    pi.on("session_shutdown", () => this.reset());
  }

  get lastRequest(): object | undefined {
    return this.#request;
  }

  /** Returns at once. */
  start(context: ExtensionContext, session: Session, question: Question): void {
    const stop = new AbortController();
    const stored = this.#answer(context, question, stop.signal)
      .then((answer) => (stop.signal.aborted ? undefined : this.#client.note(session, question.id, answer)))
      .catch(() => undefined);
    this.#pending = { stop, stored };
  }

  /** For /compact: asks for a note unless that was done, and gives the milliseconds that it has waited for it. */
  async wait(context: ExtensionContext, session: Session, now: Situation, signal: AbortSignal, focus?: string): Promise<number> {
    const start = Date.now();
    const question = this.#request && (await this.#client.question(session, now, this.#request, focus));
    if (question) {
      this.start(context, session, question);
    }
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, signal.aborted ? 0 : MANUAL_MILLISECONDS);
      signal.addEventListener("abort", () => resolve());
      void Promise.resolve(this.#pending?.stored).then(() => {
        clearTimeout(timer);
        resolve();
      });
    });
    return Date.now() - start;
  }

  /** The last request no longer stands for the history, and a note about it would come too late. */
  reset(): void {
    this.#pending?.stop.abort();
    this.#pending = undefined;
    this.#request = undefined;
  }

  async #answer(context: ExtensionContext, question: Question, stop: AbortSignal): Promise<NoteAnswer> {
    const { model, modelRegistry, sessionManager, thinkingLevel } = context;
    if (!model) {
      throw new Error("no model is chosen");
    }
    const headers = this.#headers;
    const placeholder = { role: "user" as const, content: "", timestamp: Date.now() };
    const stream = modelRegistry.streamSimple(model, { messages: [placeholder] }, {
      onPayload: () => question.request,
      transformHeaders: (own) => headers ?? own,
      ...(thinkingLevel && thinkingLevel !== "off" && { reasoning: thinkingLevel }),
      sessionId: sessionManager.getSessionId(),
      // It must take neither the conversation's connection nor its place on the provider's server.
      transport: "sse",
      disableContinuation: true,
      maxRetries: 0,
      signal: AbortSignal.any([stop, AbortSignal.timeout(DEADLINE_MILLISECONDS)]),
    });
    const { content, stopReason, usage } = await stream.result();
    const isNote = stopReason === "stop" && !content.some((part) => part.type === "toolCall");
    return {
      text: isNote ? content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n") : undefined,
      usage: { input: usage.input + usage.cacheRead + usage.cacheWrite, cache_read: usage.cacheRead, output: usage.output },
    };
  }
}
