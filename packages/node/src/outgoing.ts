// Last changes to a list of Chat messages, before a model gets it.

import { READ } from "./adapter.js";
import type { Block, ChatMessage } from "./chat.js";

/** The messages to send, each with the index of the one that it is or was made from. */
export type Outgoing = { source: number | null; message: ChatMessage }[];

const FILES_FOLLOW = `These came with the results of ${READ} above. The user did not send them now.`;

export function hasSignedThinking({ content }: ChatMessage): boolean {
  return Array.isArray(content) && content.some((block) => "signature" in block);
}

export function withoutSignedThinking(outgoing: Outgoing): Outgoing {
  return outgoing.map(({ source, message }) => {
    if (!hasSignedThinking(message)) {
      return { source, message };
    }
    return { source, message: { ...message, content: (message.content as Block[]).filter((block) => !("signature" in block)) } };
  });
}

/** Moves what our tools read back into a user's message, since Chat Completions takes only text as a result. */
export function withFilesAfterResults(outgoing: Outgoing): Outgoing {
  const moved: Outgoing = [];
  const ourCalls = new Set<string | undefined>();
  const files: Block[] = [];
  outgoing.forEach(({ source, message }, at) => {
    message.tool_calls?.filter((call) => call.function.name === READ).forEach((call) => ourCalls.add(call.id));
    if (ourCalls.has(message.tool_call_id) && Array.isArray(message.content)) {
      files.push(...message.content.filter((block) => block.type !== "text"));
      message = { ...message, content: message.content.filter((block) => block.type === "text") };
    }
    moved.push({ source, message });
    if (files.length > 0 && outgoing[at + 1]?.message.role !== "tool") {
      const content: Block[] = [{ type: "text", text: FILES_FOLLOW }, ...files.splice(0)];
      moved.push({ source: null, message: { role: "user", content } });
    }
  });
  return moved;
}
