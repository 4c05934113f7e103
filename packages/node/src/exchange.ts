// One call of an AI SDK model, through its retries.

import type { LanguageModelMiddleware } from "ai";

import { type Adapter, PIN } from "./adapter.js";
import type { ChatMessage } from "./chat.js";
import type { Lookups } from "./lookups.js";
import { type Outgoing, hasSignedThinking, withFilesAfterResults, withoutSignedThinking } from "./outgoing.js";
import { type CallOptions, History, type Message } from "./prompt.js";
import { parsed } from "./session.js";
import type { NoteRequest, Prepared, Settings, Usage } from "./types.js";

export type Model = Parameters<NonNullable<LanguageModelMiddleware["wrapGenerate"]>>[0]["model"];
export type Reply = Pick<Awaited<ReturnType<Model["doGenerate"]>>, "content" | "usage">;

interface Request {
  model: string;
  tools: object[];
  messages: ChatMessage[];
}

/** The first retry goes by the window that the provider named, and the second by the size that it refused. */
const MAX_RETRIES = 2;
const CHARACTERS_PER_TOKEN = 4;
/** A note that takes longer comes too late, and would only keep the process from ending. */
const NOTE_TIMEOUT_MS = 120_000;
/** Options by which a provider runs tools that the request does not list, or keeps the reply for later. */
const EFFECTS = ["mcpServers", "container", "conversation", "plugins", "searchParameters", "web_search_options"];

export class Exchange {
  readonly #history: History;
  readonly #ownTools: NonNullable<CallOptions["tools"]>;
  /** Without our tools. */
  readonly #request: Request;
  /** Undefined if the history goes on as it is. */
  #prepared: Prepared<Request> | undefined;
  #isArchived = false;
  #retries = 0;
  #dropsThinking = false;

  constructor(
    readonly lookups: Lookups,
    private readonly adapter: Adapter,
    private readonly model: Model,
    private readonly given: CallOptions,
  ) {
    this.#history = new History(withDocuments(given.prompt, adapter.documents));
    this.#ownTools = (given.tools ?? []).filter((tool) => !adapter.toolNames.includes(tool.name));
    const functions = this.#ownTools.filter((tool) => tool.type === "function");
    const tools = functions.map(({ name, description, inputSchema }) => ({
      type: "function",
      function: { name, description, parameters: inputSchema },
    }));
    this.#request = { model: model.modelId, tools, messages: this.#history.chat };
  }

  async begin(): Promise<this> {
    const { adapter } = this;
    const roles = this.#request.messages.map((message) => message.role);
    // A greeting before the user's first message is no reply.
    const anew = !roles.includes("assistant", roles.indexOf("user"));
    this.#prepared = await adapter.tolerated(() => this.#prepare({ anew }), { mayThrow: true });
    this.#isArchived = this.#prepared !== undefined;
    if (!this.#prepared && adapter.outage && adapter.outage.kind !== "process") {
      // The program still remembers the last output, and can add to it what came since.
      const settings = this.#settings({ unarchived: true });
      this.#prepared = await adapter.chat.prepare(this.#request, settings).catch(() => undefined);
    }
    return this;
  }

  /** What to call the model with. */
  get params(): CallOptions {
    return this.#paramsFor(this.#outgoing);
  }

  /** Says whether there is now a request that the provider may take in place of the one that it refused. */
  async mend(error: unknown): Promise<boolean> {
    if (this.given.abortSignal?.aborted) {
      return false;
    }
    const words = String((error as Error | undefined)?.message);
    if (/thinking/i.test(words) && /signature/i.test(words) && this.#outgoing.some((it) => hasSignedThinking(it.message))) {
      // A signature binds all that came before it, and during an outage the model may have seen something else.
      this.#dropsThinking = true;
      return true;
    }
    const refused = this.#prepared;
    if (!refused || !this.#isArchived || this.#retries === MAX_RETRIES) {
      return false;
    }
    const failure = await this.adapter.tolerated(() => this.adapter.chat.observeError(refused, error));
    if (failure !== "overflow" && failure !== "too_large") {
      return false;
    }
    this.#retries += 1;
    this.#prepared = (await this.adapter.tolerated(() => this.#prepare())) ?? refused;
    return this.#prepared.report.tokensAfter < refused.report.tokensAfter;
  }

  async end({ content, usage }: Reply): Promise<void> {
    const { adapter } = this;
    const prepared = this.#prepared;
    if (prepared?.note) {
      // Now the provider has the prefix in its cache.
      void this.#askForNote(prepared.note);
    }
    const counted = usageOf(usage);
    if (prepared && this.#isArchived && counted) {
      await adapter.tolerated(() => adapter.chat.observe(prepared, { usage: counted }));
    }

    const reply = asSentBack(content);
    const history = { ...this.#request, messages: [...this.#request.messages, ...reply] };
    const calls = content.filter((part) => part.type === "tool-call");
    // A pin must go with the reply that made it, though another conversation opens with the same words.
    const pins = calls.some((call) => call.toolName === PIN);
    // A reply that calls tools comes back with the next request, but one that only speaks may be the last.
    if (pins || (calls.length === 0 && reply.length > 0)) {
      this.lookups.branch = { leaf: (await adapter.tolerated(() => adapter.chat.ingest(history)))?.leaf };
    }
  }

  get #outgoing(): Outgoing {
    const sources = this.#prepared?.sources;
    const { messages } = this.#prepared?.request ?? this.#request;
    const outgoing = messages.map((message, at) => ({ source: sources ? (sources[at] ?? null) : at, message }));
    return withFilesAfterResults(this.#dropsThinking ? withoutSignedThinking(outgoing) : outgoing);
  }

  /** Every request pays for a tool, so a model gets those that read only once there is something to find. */
  #paramsFor(outgoing: Outgoing): CallOptions {
    const hasUse = this.#prepared?.leavesOut || this.adapter.access.earlierChats;
    const ours = this.adapter.tools.flatMap(({ name, description, parameters }) => {
      const active = this.given.tools?.find((tool) => tool.name === name);
      return active && (hasUse || name === PIN) ? [{ ...active, description, inputSchema: parameters }] : [];
    });
    const tools = [...this.#ownTools, ...ours];
    const offer = tools.length > 0 ? { tools } : { tools: undefined, toolChoice: undefined };
    return { ...this.given, ...offer, prompt: this.#history.toSend(outgoing) };
  }

  async #prepare(more: object = {}): Promise<Prepared<Request>> {
    const { adapter } = this;
    const started = Date.now();
    await adapter.describeTools();
    const prepared = await adapter.chat.prepare(this.#request, this.#settings(more));
    this.lookups.branch = { view: prepared.report.view };
    await adapter.prepared(prepared.report, started);
    return prepared;
  }

  #settings(more: object): Settings {
    const own = this.adapter.settings;
    const reserved = (own.reserved ?? 0) + Math.ceil(JSON.stringify(this.adapter.tools).length / CHARACTERS_PER_TOKEN);
    const notes = own.notes === true && allowsNote(this.given);
    const ours = { reserved, notes, addsTools: true, mayRaiseBudget: !this.adapter.throws };
    return { showPins: true, ...own, ...ours, ...more };
  }

  async #askForNote(asked: NoteRequest): Promise<void> {
    const { chat } = this.adapter;
    const closing = chat.connection.closing;
    const abortSignal = AbortSignal.any([closing, AbortSignal.timeout(NOTE_TIMEOUT_MS)]);
    const params = this.#paramsFor([...this.#outgoing, { source: null, message: { role: "user", content: asked.prompt } }]);
    const reply = await (async () => this.model.doGenerate({ ...params, abortSignal }))().catch(() => undefined);
    const isWhole = reply?.finishReason.unified === "stop" && reply.content.every((part) => part.type !== "tool-call");
    const text = isWhole ? reply.content.map((part) => (part.type === "text" ? part.text : "")).join("") : null;
    if (!closing.aborted) {
      await this.adapter.tolerated(() => chat.note(asked, text, reply && usageOf(reply.usage)));
    }
  }
}

/** Whether a request can be answered in plain words, and has no effect at the provider, which runs its own tools by itself. */
function allowsNote({ tools = [], toolChoice, responseFormat, providerOptions = {} }: CallOptions): boolean {
  const isFree = toolChoice?.type !== "required" && toolChoice?.type !== "tool";
  const couldAct = Object.values(providerOptions).some((options) => EFFECTS.some((key) => options[key]));
  return isFree && !couldAct && responseFormat?.type !== "json" && tools.every((tool) => tool.type === "function");
}

function usageOf({ inputTokens, outputTokens }: Reply["usage"]): Usage | undefined {
  const { total: input, cacheRead, cacheWrite } = inputTokens;
  return input ? { input, output: outputTokens.total, cacheRead, cacheWrite } : undefined;
}

function withDocuments(prompt: Message[], documents: string): Message[] {
  if (!documents) {
    return prompt;
  }
  const [first, ...rest] = prompt;
  if (first?.role === "system") {
    return [{ ...first, content: `${first.content}\n\n${documents}` }, ...rest];
  }
  return [{ role: "system", content: documents }, ...prompt];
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
