// opencode keeps its whole history, and lets a plugin choose what each request shows of it.

import type { Message, Part } from "@opencode-ai/sdk";

import type { HeldMessage } from "../shared/client.ts";

/** We compact at this part of the size at which opencode would. */
const CEILING = 0.85;
/** What opencode leaves free of a model's input limit, and the most that it leaves for a reply. */
const RESERVED_INPUT = 20_000;
const RESERVED_OUTPUT = 32_000;

export interface Turn {
  info: Message;
  parts: Part[];
}

/** A compaction, as it is saved with its session. */
export interface View {
  checkpoint: string;
  /** The ids of the messages that it keeps. */
  kept: string[];
  /** When the newest message that it knew was created. */
  through: number;
  /** For the status line. */
  label?: string;
}

export interface Limit {
  context: number;
  output: number;
  input?: number;
}

/** A fork gives new ids to the messages that it copies, and keeps their times. */
function idOf({ info }: Turn): string {
  return `${info.role}-${String(info.time.created)}`;
}

export function held(turn: Turn): HeldMessage {
  const calls = turn.parts.flatMap((part) => (part.type === "tool" ? [part.callID] : []));
  return { id: idOf(turn), calls, results: calls };
}

/** Whether it is the question or the answer of opencode's own compaction. */
export function isOwnCompaction({ info, parts }: Turn): boolean {
  return info.summary === true || parts.some((part) => part.type === "compaction");
}

export function newestTime(turns: Turn[]): number {
  return turns.reduce((newest, turn) => Math.max(newest, turn.info.time.created), 0);
}

/** The seconds since the last request. */
export function idle(turns: Turn[]): number {
  const sent = turns.findLast(({ info }) => info.role === "assistant")?.info.time.created ?? Date.now();
  return Math.max(0, Math.round((Date.now() - sent) / 1000));
}

/** The messages that a view leaves, without its checkpoint. */
export function remaining(turns: Turn[], view: View | undefined): Turn[] {
  return turns.filter((turn) => !view || turn.info.time.created > view.through || view.kept.includes(idOf(turn)));
}

/** What the model gets. */
export function shown(turns: Turn[], view: View | undefined): Turn[] {
  const info = turns.find((turn) => turn.info.role === "user")?.info;
  if (!view || !info) {
    return [...turns];
  }
  const place = { id: "prt_throughline", sessionID: info.sessionID, messageID: "msg_throughline" };
  const text: Part = { ...place, type: "text", text: view.checkpoint, synthetic: true };
  return [{ info: { ...info, id: place.messageID }, parts: [text] }, ...remaining(turns, view)];
}

/** Whether the history was rewound to before the view, or opencode has compacted by itself since. */
export function isOutdated(turns: Turn[], view: View | undefined): boolean {
  const wasRewound = view !== undefined && !turns.some((turn) => turn.info.time.created === view.through);
  return wasRewound || remaining(turns, view).some(isOwnCompaction);
}

function characters(turns: Turn[]): number {
  const length = (part: Part): number => {
    if (part.type === "tool") {
      return JSON.stringify(part.state.input).length + ("output" in part.state ? part.state.output.length : 0);
    }
    return part.type === "text" ? part.text.length : 0;
  };
  return turns.flatMap((turn) => turn.parts).reduce((sum, part) => sum + length(part), 0);
}

/** The size of the next request: the provider's last figure and an estimate of what came since, or else an estimate. */
export function tokens(turns: Turn[], view: View | undefined): number {
  const estimate = characters(shown(turns, view)) / 4;
  const last = turns.findLastIndex(({ info }) => info.role === "assistant" && info.time.created > (view?.through ?? 0));
  const reply = turns[last]?.info;
  if (reply?.role !== "assistant") {
    return Math.ceil(estimate);
  }
  const { input, cache } = reply.tokens;
  const reported = input + cache.read + cache.write + characters(turns.slice(last)) / 3;
  return Math.ceil(Math.max(reported, estimate));
}

export function isFull(size: number, limit: Limit | undefined): boolean {
  if (!limit?.context) {
    return false;
  }
  const forReply = Math.min(limit.output || RESERVED_OUTPUT, RESERVED_OUTPUT);
  const usable = limit.input ? limit.input - Math.min(forReply, RESERVED_INPUT) : limit.context - forReply;
  return size > usable * CEILING;
}
