// One call of an AI SDK model, through its retries.

import type { LanguageModelMiddleware } from "ai";

import type { ChatMessage } from "./chat.js";
import { type CallOptions, History } from "./prompt.js";
import type { Session } from "./session.js";
import type { Prepared, Settings } from "./types.js";

export type Model = Parameters<NonNullable<LanguageModelMiddleware["wrapGenerate"]>>[0]["model"];
export type Reply = Pick<Awaited<ReturnType<Model["doGenerate"]>>, "content" | "usage">;

interface Request {
  model: string;
  tools: object[];
  messages: ChatMessage[];
}

/** The first retry goes by the window that the provider named, and the second by the size that it refused. */
const MAX_RETRIES = 2;

export class Exchange {
  #retries = 0;

  private constructor(
    private readonly session: Session,
    private readonly settings: Settings,
    private readonly given: CallOptions,
    private readonly history: History,
    private readonly request: Request,
    private prepared: Prepared<Request>,
  ) {}

  static async begin(session: Session, settings: Settings, model: Model, params: CallOptions): Promise<Exchange> {
    const history = new History(params.prompt);
    const functions = (params.tools ?? []).filter((tool) => tool.type === "function");
    const tools = functions.map(({ name, description, inputSchema }) => ({
      type: "function",
      function: { name, description, parameters: inputSchema },
    }));
    const request = { model: model.modelId, tools, messages: history.chat };
    return new Exchange(session, settings, params, history, request, await session.prepare(request, settings));
  }

  /** What to call the model with. */
  get params(): CallOptions {
    return { ...this.given, prompt: this.history.toSend(this.prepared) };
  }

  /** Says whether the request was refused for its size, and there is now a smaller one to send. */
  async shrink(error: unknown): Promise<boolean> {
    if (this.#retries === MAX_RETRIES || this.given.abortSignal?.aborted) {
      return false;
    }
    const refused = this.prepared;
    try {
      const failure = await this.session.observeError(refused, error);
      if (failure !== "overflow" && failure !== "too_large") {
        return false;
      }
      // A limit in bytes says nothing about the window, so no trigger would fire.
      const settings: Settings = failure === "too_large" ? { ...this.settings, trigger: "now" } : this.settings;
      this.prepared = await this.session.prepare(this.request, settings);
    } catch (ours) {
      warn("shrink a refused request", ours);
      return false;
    }
    this.#retries += 1;
    return this.prepared.report.tokensAfter < refused.report.tokensAfter;
  }

  /** A failure here must not cost the application its reply, and the next request mends it. */
  async end({ content, usage }: Reply): Promise<void> {
    try {
      const { total: input, cacheRead, cacheWrite } = usage.inputTokens;
      if (input) {
        const output = usage.outputTokens.total;
        await this.session.observe(this.prepared, { usage: { input, output, cacheRead, cacheWrite } });
      }
      const last = lastReply(content);
      if (last.length > 0) {
        await this.session.ingest({ ...this.request, messages: [...this.request.messages, ...last] });
      }
    } catch (error) {
      warn("record a reply", error);
    }
  }
}

/**
 * A reply that calls tools comes back with the next request, but one that only speaks may be the last.
 *
 * The SDK reshapes other parts before it sends them back, so such a reply would be archived twice.
 */
function lastReply(content: Reply["content"]): ChatMessage[] {
  const spoken = content.filter((part) => part.type === "text" || part.type === "reasoning");
  const onlySpeaks = spoken.length === content.filter(({ type }) => type !== "source" && type !== "custom").length;
  if (!onlySpeaks || !spoken.some((part) => part.type === "text" && part.text.trim())) {
    return [];
  }
  const parts = spoken.map(({ type, text, providerMetadata }) => ({ type, text, providerOptions: providerMetadata }));
  return new History([{ role: "assistant", content: parts }]).chat;
}

function warn(work: string, error: unknown): void {
  process.emitWarning(`Throughline could not ${work}: ${error instanceof Error ? error.message : String(error)}`);
}
