// After its own compaction, Claude Code repeats what is in force. After a plugin's it does so one request late.

import type { ThroughlineReminder as Reminder } from "../types/index.d.ts";

/** Each of these takes the place of the one before. */
const STATES = ["plan_mode", "auto_mode", "environment", "model"];
/** Each of these adds to those before. */
const LISTS = ["skill_listing", "deferred_tools_delta", "agent_listing_delta", "mcp_instructions_delta"];

export function bearsOnUs(type: string): boolean {
  return STATES.includes(type.replace(/_exit$/, "")) || LISTS.includes(type);
}

/** What is in force after a new reminder. */
export function after(known: Reminder[], { type, text }: Reminder): Reminder[] {
  if (type.endsWith("_exit")) {
    return known.filter((other) => `${other.type}_exit` !== type);
  }
  const isReplaced = (other: Reminder): boolean =>
    other.type === type && (STATES.includes(type) || other.isRepeated === true || other.text === text);
  return [...known.filter((other) => !isReplaced(other)), { type, text }];
}

/** Whether the model has just had these very words from us. */
export function isRepeated(known: Reminder[], { type, text }: Reminder): boolean {
  return known.some((other) => other.isRepeated === true && other.type === type && other.text === text);
}
