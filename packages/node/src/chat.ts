// Chat Completions messages that stand for a framework's own. The engine only reads these copies.

import { isDeepStrictEqual } from "node:util";

export type Block =
  | { type: "text"; text: string; citations?: unknown }
  | { type: "image_url" | "file" | "thinking" | "attachment"; [key: string]: unknown };

export interface ChatCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
}

export interface ChatMessage {
  role: "system" | "user" | "assistant" | "tool";
  content: string | Block[] | null;
  tool_calls?: ChatCall[];
  tool_call_id?: string;
  status?: "error";
}

/** A part of a framework's message, and the block that stands for it. One without a block is always kept. */
export interface Part<Native> {
  native: Native;
  block?: Block;
}

/** Providers refuse a blank block, so the engine would repair it. It removes citations whose sources may be gone. */
export function textBlock(text: string, citations?: unknown): Block | undefined {
  return text.trim() ? { type: "text", text, ...(citations ? { citations } : {}) } : undefined;
}

export function chatMessage(role: ChatMessage["role"], parts: Part<unknown>[]): ChatMessage {
  const blocks = parts.flatMap((part) => part.block ?? []);
  const [first] = blocks;
  if (first === undefined) {
    return { role, content: role === "assistant" ? null : "" };
  }
  return { role, content: blocks.length === 1 && first.type === "text" && !first.citations ? first.text : blocks };
}

export function chatCall(id: string, name: string, input: unknown): ChatCall {
  const isObject = typeof input === "object" && input !== null && !Array.isArray(input);
  return { id, type: "function", function: { name, arguments: JSON.stringify(isObject ? input : { input }) } };
}

/**
 * The framework's parts for a message that the engine has changed or made from `source`.
 *
 * `writeText` gives a text part: a copy of `original`, or a new one. `everyPart` is searched for a block that came with
 * a message that was joined to this one.
 */
export function editedParts<Native>(
  edited: ChatMessage,
  source: Part<Native>[],
  everyPart: () => Part<Native>[],
  writeText: (text: string, original?: Native) => Native,
): Native[] {
  const blocks: Block[] =
    typeof edited.content === "string" ? [{ type: "text", text: edited.content }] : (edited.content ?? []);
  const left = [...source];
  const parts: Native[] = [];
  const alwaysKept = (some: Part<Native>[]): Native[] => some.filter((part) => !part.block).map((part) => part.native);
  const isKept = (part: Part<Native>): boolean => blocks.some((block) => isDeepStrictEqual(block, part.block));

  function take(at: number): Native | undefined {
    const taken = left.splice(0, at + 1);
    parts.push(...alwaysKept(taken));
    return taken.at(-1)?.native;
  }

  for (const block of blocks) {
    const isSame = (part: Part<Native>): boolean => isDeepStrictEqual(part.block, block);
    let part = take(left.findIndex(isSame));
    if (part === undefined && block.type === "text") {
      // It stands for the next text that is gone, unless a part that was kept comes first.
      const at = left.findIndex((next) => isKept(next) || next.block?.type === "text");
      const next = left[at];
      part = writeText(block.text, next && !isKept(next) ? take(at) : undefined);
    }
    parts.push(part ?? everyPart().find(isSame)?.native ?? writeText(`[throughline: ${block.type} left out]`));
  }
  return [...parts, ...alwaysKept(left)];
}
