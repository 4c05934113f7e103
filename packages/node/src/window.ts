// Tells a `prepareStep` that sends only the newest messages from one that filters them, and from a deletion.

import { isDeepStrictEqual } from "node:util";

import type { ModelMessage } from "ai";

import type { Adapter } from "./adapter.js";
import type { ChatMessage } from "./chat.js";
import { type Output, outputParts } from "./prompt.js";

/** Whether `sent` lacks only the oldest part of `held`, and the application still holds all that is archived of that part. */
export async function hasSlid(adapter: Adapter, held: ModelMessage[], sent: ModelMessage[]): Promise<boolean> {
  const all = held.filter((message) => message.role !== "system");
  const newest = sent.filter((message) => message.role !== "system");
  const older = all.length - newest.length;
  if (older <= 0 || !isDeepStrictEqual(all.slice(older), newest)) {
    return false;
  }
  // Whatever fails here, the request that follows reports it.
  const exported = adapter.outage ? undefined : await adapter.chat.export().catch(() => undefined);
  const list = (Array.isArray(exported) ? exported : (exported as { messages?: unknown })?.messages) ?? [];
  const archived = (list as ChatMessage[]).filter((message) => message.role !== "system");

  const heldTexts = new Set(all.flatMap(textsOf));
  const firstGone = archived.findIndex((message) => archivedTexts(message).some((text) => !heldTexts.has(text)));
  const slidOut = all.slice(0, older).flatMap((message) => (message.role === "tool" ? message.content : [message]) as unknown[]);
  // What is gone from within the window, the engine sees for itself.
  return firstGone === -1 || firstGone > slidOut.length;
}

function textsOf({ content }: ModelMessage): string[] {
  if (typeof content === "string") {
    return [content];
  }
  return content.flatMap((part) => {
    if (part.type === "tool-result") {
      return outputParts(part.output as Output).flatMap((inner) => (inner.type === "text" ? [inner.text] : []));
    }
    return part.type === "text" ? [part.text] : [];
  });
}

function archivedTexts({ content }: ChatMessage): string[] {
  const texts = Array.isArray(content) ? content.map((block) => (block.type === "text" ? block.text : "")) : [content ?? ""];
  return texts.filter((text) => text !== "");
}
