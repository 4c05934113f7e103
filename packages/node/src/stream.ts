// A streamed call of an AI SDK model.

import type { Exchange, Model, Reply } from "./exchange.js";

type StreamResult = Awaited<ReturnType<Model["doStream"]>>;
type StreamPart = StreamResult["stream"] extends ReadableStream<infer Part> ? Part : never;
type Spoken = Extract<Reply["content"][number], { type: "text" | "reasoning" }>;

/** Parts that say nothing yet, so that a request can still be sent again after them. */
const OPENING_PARTS = new Set<StreamPart["type"]>(["stream-start", "response-metadata", "raw", "ping", "custom"]);

/** Some providers refuse a request inside its stream, so this waits for the first part that says something. */
export async function streamed(exchange: Exchange, model: Model): Promise<StreamResult> {
  for (;;) {
    let result: StreamResult;
    let opening: StreamPart[];
    try {
      result = await model.doStream(exchange.params);
      opening = await readOpening(result.stream);
    } catch (error) {
      if (await exchange.mend(error)) {
        continue;
      }
      throw error;
    }
    const first = opening.at(-1);
    if (first?.type !== "error" || !(await exchange.mend(first.error))) {
      return { ...result, stream: result.stream.pipeThrough(recording(exchange, opening)) };
    }
    await result.stream.cancel().catch(() => undefined);
  }
}

async function readOpening(stream: ReadableStream<StreamPart>): Promise<StreamPart[]> {
  const opening: StreamPart[] = [];
  for await (const part of stream.values({ preventCancel: true })) {
    opening.push(part);
    if (!OPENING_PARTS.has(part.type)) {
      break;
    }
  }
  return opening;
}

/** Passes on `opening` and then each part, and gives the whole reply to the exchange. */
function recording(exchange: Exchange, opening: StreamPart[]): TransformStream<StreamPart, StreamPart> {
  const content: Reply["content"] = [];
  const spoken = new Map<string, Spoken>();
  const callIds = new Map<string, string>();

  function withFreeCallId(part: StreamPart): StreamPart {
    switch (part.type) {
      case "tool-input-start": {
        const id = exchange.lookups.add(part.id, part.toolName);
        callIds.set(part.id, id);
        return { ...part, id };
      }
      case "tool-input-delta":
      case "tool-input-end":
        return { ...part, id: callIds.get(part.id) ?? part.id };
      case "tool-call": {
        const toolCallId = callIds.get(part.toolCallId);
        callIds.delete(part.toolCallId);
        return exchange.lookups.marked(part, toolCallId);
      }
      default:
        return part;
    }
  }

  async function pass(given: StreamPart, output: TransformStreamDefaultController<StreamPart>): Promise<void> {
    const part = withFreeCallId(given);
    switch (part.type) {
      case "text-start":
      case "reasoning-start": {
        const begun: Spoken = { type: part.type === "text-start" ? "text" : "reasoning", text: "" };
        spoken.set(`${begun.type} ${part.id}`, begun);
        content.push(begun);
        break;
      }
      case "text-delta":
      case "reasoning-delta": {
        const growing = spoken.get(`${part.type === "text-delta" ? "text" : "reasoning"} ${part.id}`);
        if (growing) {
          growing.text += part.delta;
          growing.providerMetadata = part.providerMetadata ?? growing.providerMetadata;
        }
        break;
      }
      case "tool-call":
      case "tool-result":
      case "file":
      case "reasoning-file":
        content.push(part);
        break;
      case "finish":
        await exchange.end({ content, usage: part.usage });
        break;
    }
    output.enqueue(part);
  }

  return new TransformStream({
    async start(output) {
      for (const part of opening) {
        await pass(part, output);
      }
    },
    transform: pass,
  });
}
