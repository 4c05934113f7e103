// The recovery tools, and which history each call of them came from. The SDK gives a tool only the call's id, and one
// session can serve several calls of a model at once.

import { type ModelMessage, type ToolSet, dynamicTool, jsonSchema } from "ai";

import { type Adapter, PIN, READ, SEARCH } from "./adapter.js";
import type { Output } from "./prompt.js";
import type { Session } from "./session.js";
import { recordSpan } from "./telemetry.js";
import type { Attachment, Branch, ToolReply } from "./types.js";

const UNKNOWN_CALL = "It is not known which conversation this call is about. Call the tool again.";
const UNAVAILABLE = "The earlier conversation cannot be read at the moment. Go on with what is in view.";

type Answer = string | { text: string; attachments: Attachment[] };

interface CallPart {
  toolCallId: string;
  toolName: string;
  providerMetadata?: object;
}

/** For each session, the calls that have not run yet, by their ids. */
const waiting = new WeakMap<Session, Map<string, Lookups>>();

/** The calls of recovery tools in one reply. */
export class Lookups {
  branch: Branch = {};
  readonly #waiting: Map<string, Lookups>;

  constructor(session: Session) {
    this.#waiting = waiting.get(session) ?? new Map<string, Lookups>();
    waiting.set(session, this.#waiting);
  }

  /** Notes a call, and gives its id: another one if that is taken, since some providers number each reply's calls anew. */
  add(id: string, toolName: string): string {
    if (!isOurs(toolName)) {
      return id;
    }
    let free = id;
    for (let number = 2; this.#waiting.has(free); number++) {
      free = `${id}_${number}`;
    }
    this.#waiting.set(free, this);
    return free;
  }

  /** The call under this id. It carries its branch along, since after an approval it may run in another process. */
  marked<Call extends CallPart>(call: Call, toolCallId = this.add(call.toolCallId, call.toolName)): Call {
    if (!isOurs(call.toolName)) {
      return call;
    }
    return { ...call, toolCallId, providerMetadata: { ...call.providerMetadata, throughline: { ...this.branch } } };
  }
}

/** Each request gets the program's own description of them, so making them starts nothing. */
export function toolsOf(session: Session, adapter: Adapter): ToolSet {
  const tool = (name: string) =>
    dynamicTool({
      inputSchema: jsonSchema({ type: "object" }),
      // In strict mode a provider would demand every optional argument.
      strict: false,
      execute: (input, { toolCallId, messages }) => lookUp(adapter, name, input, takeBranch(session, toolCallId, messages)),
      toModelOutput: ({ output }) => modelOutput(output as Answer),
    });
  return Object.fromEntries(adapter.toolNames.map((name) => [name, tool(name)]));
}

function isOurs(toolName: string): boolean {
  return [SEARCH, READ, PIN].includes(toolName);
}

function takeBranch(session: Session, id: string, messages: ModelMessage[]): Branch {
  const calls = waiting.get(session);
  const known = calls?.get(id)?.branch;
  calls?.delete(id);
  if (known) {
    return known;
  }
  const parts = messages.flatMap(({ role, content }) => (role === "assistant" && typeof content !== "string" ? content : []));
  const call = parts.findLast((part) => part.type === "tool-call" && part.toolCallId === id);
  const view = call?.type === "tool-call" ? call.providerOptions?.throughline?.view : undefined;
  return typeof view === "number" ? { view } : {};
}

/** Without a branch the call is refused: the session's newest history may be someone else's. */
async function lookUp(adapter: Adapter, name: string, input: unknown, branch: Branch): Promise<Answer> {
  const started = Date.now();
  let reply: ToolReply = { error: adapter.outage ? UNAVAILABLE : UNKNOWN_CALL };
  if (branch.view !== undefined || branch.leaf !== undefined) {
    const call = () => adapter.chat.lookUp(name, input, { ...adapter.access, branch, attachments: true });
    reply = (await adapter.tolerated(call, { mayThrow: true })) ?? { error: UNAVAILABLE };
  }
  const { attachments = [], ...rest } = reply;
  const failure = reply.error === undefined ? undefined : "tool";
  await recordSpan("throughline.lookup", started, adapter.chat.id, { tool: name, matches: reply.matches }, failure);
  const text = JSON.stringify(rest);
  return attachments.length > 0 ? { text, attachments } : text;
}

function modelOutput(answer: Answer): Output {
  if (typeof answer === "string") {
    return { type: "text", value: answer };
  }
  const files = answer.attachments.map((file) =>
    "url" in file
      ? ({ type: "file", mediaType: "image/*", data: { type: "url", url: new URL(file.url) } } as const)
      : ({ type: "file", mediaType: file.media_type, filename: file.name, data: { type: "data", data: file.data } } as const),
  );
  return { type: "content", value: [{ type: "text", text: answer.text }, ...files] };
}
