// One call of an AI SDK model, through its retries.

import type { LanguageModelMiddleware } from "ai";

import type { ChatMessage } from "./chat.js";
import { Lookups } from "./lookups.js";
import { type CallOptions, History, type Message } from "./prompt.js";
import { type Session, parsed } from "./session.js";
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
    readonly lookups: Lookups,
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
    // The SDK holds the whole history, so whatever a prompt lacks was taken out by the application.
    const chat = session.withHistories({ format: "openai-chat", whole: true });
    const prepared = await chat.prepare(request, settings);
    return new Exchange(new Lookups(session), chat, settings, params, history, request, prepared);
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
      this.prepared = await this.session.prepare(this.request, this.settings);
    } catch (ours) {
      warn("shrink a refused request", ours);
      return false;
    }
    this.#retries += 1;
    return this.prepared.report.tokensAfter < refused.report.tokensAfter;
  }

  async end({ content, usage }: Reply): Promise<void> {
    const reply = asSentBack(content);
    const history = { ...this.request, messages: [...this.request.messages, ...reply] };
    const calls = content.filter((part) => part.type === "tool-call");
    // A pin must go with the reply that made it, though another conversation opens with the same words.
    const pins = calls.some((call) => call.toolName === "history_pin");
    this.lookups.branch = pins ? { leaf: (await this.session.ingest(history)).leaf } : { view: this.prepared.report.view };

    // A failure here must not cost the application its reply, and the next request mends it.
    try {
      const { total: input, cacheRead, cacheWrite } = usage.inputTokens;
      if (input) {
        const output = usage.outputTokens.total;
        await this.session.observe(this.prepared, { usage: { input, output, cacheRead, cacheWrite } });
      }
      // A reply that calls tools comes back with the next request, but one that only speaks may be the last.
      if (calls.length === 0 && reply.length > 0) {
        await this.session.ingest(history);
      }
    } catch (error) {
      warn("record a reply", error);
    }
  }
}

/** A reply as the next prompt will have it. Nothing where the SDK reshapes a part, lest it be archived twice. */
function asSentBack(content: Reply["content"]): ChatMessage[] {
  const parts: Extract<Message, { role: "assistant" }>["content"] = [];
  for (const part of content) {
    if (part.type === "text" || part.type === "reasoning") {
      parts.push({ type: part.type, text: part.text, providerOptions: part.providerMetadata });
    } else if (part.type === "tool-call" && !part.providerExecuted) {
      parts.push({ type: part.type, toolCallId: part.toolCallId, toolName: part.toolName, input: parsed(part.input) });
    } else if (part.type !== "source" && part.type !== "custom") {
      return [];
    }
  }
  const saysSomething = parts.some((part) => part.type === "tool-call" || (part.type === "text" && part.text.trim()));
  return saysSomething ? new History([{ role: "assistant", content: parts }]).chat : [];
}

function warn(work: string, error: unknown): void {
  process.emitWarning(`Throughline could not ${work}: ${error instanceof Error ? error.message : String(error)}`);
}
