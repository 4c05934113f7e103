// After each step, asks whether a compaction or a note is due.

import type { EngineInterface, TurnStepInput, TurnUsage } from "claude-code";

import { ask } from "./client.ts";
import { promptTokens, type Question, wayOfAsking, writeNote } from "./notes.ts";

/** The smallest that Claude Code takes. It then compacts from about 67K tokens on. */
const SMALLEST_WINDOW = "100000";

interface Due {
  /** Why to compact now. */
  reason?: string;
  question?: Question | null;
}

let lastRequestTime: number | undefined;
/** Set while Claude Code is told to compact early, with the user's own value of the variable. */
let early: { reason: string; usualWindow: string | undefined } | undefined;
/** The size at the last check, by subagent. */
const lastSizes = new Map<string | undefined, number>();

/** Starts a note if a compaction is near, and gives the reason for one that is due. */
async function check($: EngineInterface, agent: string | undefined, tokens: number, takesNote: boolean): Promise<string | undefined> {
  const { window, breakdown } = (await $.session.usage({ breakdown: "summary" })).context;
  const threshold = breakdown?.autoCompactThreshold;
  if (threshold === undefined) {
    // The user has switched automatic compaction off.
    return undefined;
  }
  // Claude Code will also count this step's results, which are taken to be as large as the last one's.
  const growth = Math.max(0, tokens - (lastSizes.get(agent) ?? tokens));
  lastSizes.set(agent, tokens);
  const now = await $.clock.now();
  const idle = Math.round((now - (lastRequestTime ?? now)) / 1000);
  const context = { tokens, window, limit: Math.max(0, threshold - growth), model: await $.session.model(), idle };
  const asking = takesNote ? await wayOfAsking($) : undefined;
  const { reason, question } = await ask<Due>($, { action: "due", agent, context, asking });
  if (question) {
    void writeNote($, agent, question);
  }
  return reason;
}

/** A plugin cannot compact in the middle of a turn, but it can make Claude Code's own limit come near. */
async function compactEarlyIfDue($: EngineInterface, tokens: number, takesNote: boolean): Promise<void> {
  const reason = early ? undefined : await check($, undefined, tokens, takesNote);
  if (reason !== undefined) {
    early = { reason, usualWindow: await $.env.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW") };
    await $.env.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", SMALLEST_WINDOW);
  }
}

export async function beforeTurn($: EngineInterface): Promise<void> {
  const { tokens } = (await $.session.usage()).context;
  if (tokens !== undefined) {
    // The user may have rewound since the last request, so a note waits for the next.
    await compactEarlyIfDue($, tokens, false);
  }
}

export async function afterStep($: EngineInterface, step: TurnStepInput, usage: TurnUsage, takesNote: boolean): Promise<void> {
  const tokens = promptTokens(usage) + usage.output_tokens;
  if (!step.agentId) {
    lastRequestTime = await $.clock.now();
    await compactEarlyIfDue($, tokens, takesNote);
  } else if (takesNote && step.model === (await $.session.model())) {
    // Only for the main conversation's model do we know the limit.
    await check($, step.agentId, tokens, true);
  }
}

/** Gives the reason for which it was lowered, if it was. */
export async function restoreLimit($: EngineInterface): Promise<string | undefined> {
  const lowered = early;
  early = undefined;
  if (lowered) {
    await $.env.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", lowered.usualWindow);
  }
  return lowered?.reason;
}
