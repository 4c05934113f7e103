// The AI SDK's prompts, to Chat and back. Each result of a tool message is a Chat message of its own.

import type { LanguageModelMiddleware } from "ai";

import { type Block, type ChatMessage, type Part, chatCall, chatMessage, editedParts, textBlock } from "./chat.js";
import type { Outgoing } from "./outgoing.js";

export type CallOptions = Parameters<NonNullable<LanguageModelMiddleware["wrapGenerate"]>>[0]["params"];
export type Message = CallOptions["prompt"][number];
type MessagePart = Exclude<Message["content"], string>[number];
type ResultPart = Extract<MessagePart, { type: "tool-result" }>;
export type Output = ResultPart["output"];
type OutputPart = Extract<Output, { type: "content" }>["value"][number];
type AnyPart = MessagePart | OutputPart;

/** One Chat message, and what it was made from. */
interface Entry {
  message: ChatMessage;
  owner: Message;
  parts: Part<AnyPart>[];
  result?: ResultPart;
}

/** The messages of one call of a model. */
export class History {
  readonly #prompt: Message[];
  readonly #entries: Entry[];

  constructor(prompt: Message[]) {
    this.#prompt = prompt;
    this.#entries = prompt.flatMap(entriesOf);
  }

  get chat(): ChatMessage[] {
    return this.#entries.map((entry) => entry.message);
  }

  /** A message that the engine kept whole is the SDK's own object. */
  toSend(outgoing: Outgoing): Message[] {
    const isKept = (entry: Entry, at: number): boolean => entry.message === outgoing[at]?.message;
    if (outgoing.length === this.#entries.length && this.#entries.every(isKept)) {
      return this.#prompt;
    }
    const sent: { owner?: Message; message: Message }[] = [];
    outgoing.forEach(({ source: at, message: chat }) => {
      const source = this.#entries[at ?? -1];
      const message = this.#message(chat, source);
      const last = sent.at(-1);
      if (source && last?.owner === source.owner && last.message.role === "tool" && message.role === "tool") {
        last.message.content.push(...message.content);
      } else {
        sent.push({ owner: source?.owner, message });
      }
    });
    const owners = new Set(sent.map(({ owner }) => owner));
    return sent.flatMap(({ owner, message }) =>
      owner ? [withApprovals(message, owner), ...this.#approvalsAfter(owner, owners)] : [message],
    );
  }

  #message(chat: ChatMessage, source?: Entry): Message {
    if (source?.message === chat) {
      return source.result ? { ...source.owner, role: "tool", content: [source.result] } : source.owner;
    }
    const everyPart = (): Part<AnyPart>[] => this.#entries.flatMap((entry) => entry.parts);
    const parts = editedParts(chat, source?.parts ?? [], everyPart, writeText);
    if (chat.role === "system") {
      return { ...source?.owner, role: "system", content: textOf(parts) };
    }
    if (chat.role !== "tool") {
      return { ...source?.owner, role: chat.role, content: withCallIds(parts, chat) } as Message;
    }
    const toolCallId = chat.tool_call_id ?? "";
    const toolName = source?.result?.toolName ?? this.#nameOfCall(toolCallId);
    const output = editedOutput(parts as OutputPart[], source?.result?.output);
    const result: ResultPart = { ...source?.result, type: "tool-result", toolCallId, toolName, output };
    return { ...source?.owner, role: "tool", content: [result] };
  }

  #nameOfCall(id: string): string {
    const calls = this.#entries.flatMap((entry) => entry.message.tool_calls ?? []);
    return calls.findLast((call) => call.id === id)?.function.name ?? "unnamed";
  }

  /** A message of approvals alone has no Chat message. It stays or goes with the one before it. */
  #approvalsAfter(owner: Message, sent: Set<Message | undefined>): Message[] {
    const next = this.#prompt[this.#prompt.indexOf(owner) + 1];
    return next?.role === "tool" && !sent.has(next) && next.content.every(isApproval) ? [next] : [];
  }
}

function isApproval(part: MessagePart): boolean {
  return part.type === "tool-approval-response";
}

/** A tool message with the approvals that it came with. If it has all its results, it is the original. */
function withApprovals(message: Message, owner: Message): Message {
  if (message.role !== "tool" || owner.role !== "tool") {
    return message;
  }
  const content = [...owner.content.filter(isApproval), ...message.content];
  const isWhole = content.length === owner.content.length && content.every((part) => owner.content.includes(part));
  return isWhole ? owner : { ...message, content };
}

function entriesOf(owner: Message): Entry[] {
  if (owner.role === "tool") {
    return owner.content.flatMap((part) => (part.type === "tool-result" ? [resultEntry(owner, part)] : []));
  }
  const content: MessagePart[] = owner.role === "system" ? [{ type: "text", text: owner.content }] : owner.content;
  const parts = content.map((native) => ({ native, block: blockOf(native, owner.role) }));
  const message = chatMessage(owner.role, parts);
  const calls = content.filter(isOwnCall).map((call) => chatCall(call.toolCallId, call.toolName, call.input));
  return [{ owner, parts, message: calls.length > 0 ? { ...message, tool_calls: calls } : message }];
}

function resultEntry(owner: Message, result: ResultPart): Entry {
  const parts = outputParts(result.output).map((native) => ({ native, block: blockOf(native, "tool") }));
  // Any other output counts as a success, also where its tool only returned the words of an error.
  const hasFailed = ["error-text", "error-json", "execution-denied"].includes(result.output.type);
  const fields = { tool_call_id: result.toolCallId, ...(hasFailed ? ({ status: "error" } as const) : {}) };
  return { owner, parts, result, message: { ...chatMessage("tool", parts), ...fields } };
}

export function outputParts(output: Output): OutputPart[] {
  switch (output.type) {
    case "content":
      return output.value;
    case "text":
    case "error-text":
      return [{ type: "text", text: output.value }];
    case "execution-denied":
      return [{ type: "text", text: output.reason ?? "The call was denied." }];
    default:
      return [{ type: "text", text: JSON.stringify(output.value ?? null) }];
  }
}

function editedOutput(parts: OutputPart[], original?: Output): Output {
  if (original?.type === "content" || parts.some((part) => part.type !== "text")) {
    return { type: "content", value: parts };
  }
  const isError = original?.type === "error-text" || original?.type === "error-json";
  return { ...original, type: isError ? "error-text" : "text", value: textOf(parts) };
}

/** A call that the application answers, and not the provider. */
function isOwnCall(part: AnyPart): part is Extract<MessagePart, { type: "tool-call" }> {
  return part.type === "tool-call" && !part.providerExecuted;
}

function blockOf(part: AnyPart, role: Message["role"]): Block | undefined {
  // A custom part holds nothing but a provider's options.
  if (isOwnCall(part) || part.type === "custom") {
    return undefined;
  }
  if (part.type === "text") {
    return textBlock(part.text, part.providerOptions?.anthropic?.citations);
  }
  if (part.type === "reasoning") {
    // Claude's signature binds all that came before, so the engine removes such thinking once that has changed.
    const { anthropic, bedrock, amazonBedrock } = part.providerOptions ?? {};
    const claudes = anthropic ?? amazonBedrock ?? bedrock;
    const signature = claudes?.signature ?? claudes?.redactedData;
    return { type: "thinking", thinking: part.text, ...(signature ? { signature } : {}) };
  }
  if (part.type === "file" && role !== "assistant" && part.mediaType.startsWith("image")) {
    if (part.data.type === "url") {
      return { type: "image_url", image_url: { url: String(part.data.url) } };
    }
    if (part.data.type === "data") {
      return { type: "image_url", image_url: { url: `data:${part.mediaType};base64,${base64(part.data.data)}` } };
    }
  }
  if (part.type === "file" && role !== "assistant" && part.mediaType === "application/pdf" && part.data.type === "data") {
    return { type: "file", file: { file_data: `data:${part.mediaType};base64,${base64(part.data.data)}` } };
  }
  // The engine archives it, and counts and searches its text. Applications move options such as cache markers.
  const data: unknown = JSON.parse(JSON.stringify({ ...part, providerOptions: undefined }, bytesAsBase64));
  return { type: "attachment", data };
}

function bytesAsBase64(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key];
  return original instanceof Uint8Array ? base64(original) : value;
}

function base64(data: Uint8Array | string): string {
  return typeof data === "string" ? data : Buffer.from(data).toString("base64");
}

function writeText(text: string, original?: AnyPart): AnyPart {
  if (original?.type !== "text") {
    return { type: "text", text };
  }
  const options = original.providerOptions;
  if (!options?.anthropic?.citations) {
    return { ...original, text };
  }
  // These point into the old text, or to sources that may be gone.
  const anthropic = { ...options.anthropic };
  delete anthropic.citations;
  return { ...original, text, providerOptions: { ...options, anthropic } };
}

function textOf(parts: AnyPart[]): string {
  return parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n");
}

/** A repair can rename a call. */
function withCallIds(parts: AnyPart[], chat: ChatMessage): AnyPart[] {
  const ids = (chat.tool_calls ?? []).map((call) => call.id);
  return parts.map((part) => (isOwnCall(part) ? { ...part, toolCallId: ids.shift() ?? part.toolCallId } : part));
}
