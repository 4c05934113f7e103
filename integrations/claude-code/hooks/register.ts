// Throughline in Claude Code: its compactor, the recovery tools, and /throughline. The command hooks archive the log.

import type { EngineInterface, Register, SessionCompactInput, SessionMessage, ToolCallInput, ToolCallResult } from "claude-code";

import type { ThroughlineReminder as Reminder } from "../types/index.d.ts";
import { ask, causeOf } from "./client.ts";
import { COMPACTS } from "./command.ts";
import { cancelNote, endNotes, observeStep, waitForNote } from "./notes.ts";
import { after, bearsOnUs, isRepeated } from "./reminders.ts";
import { afterStep, beforeTurn, restoreLimit } from "./timing.ts";

const PREFIX = "mcp__throughline__";
const OUR_TOOLS = /^mcp__throughline__history_/;
const LOOKUPS = /^mcp__throughline__history_(search|read)$/;
const MODE = { plugin: "engine", key: "mode" } as const;
const REMINDERS = { plugin: "throughline", key: "reminders" } as const;

interface ToolSpec {
  name: string;
  description: string;
  parameters: Record<string, unknown>;
}

interface ToolAnswer {
  error?: string;
  attachments?: { media_type?: string; data?: string }[];
}

interface Compaction {
  checkpoint: string;
  /** Indexes of the messages that stay. */
  kept: number[];
  notice: string;
  label: string;
}

let label = "Throughline";
let hasTools = false;
let isInteractive = false;
const subagentsReminders = new Map<string, Reminder[]>();
/** Reminders come all at once, and are noted one after the other. */
let noting = Promise.resolve(false);

/** Whether a note could hold up an exit after this agent's turn, as it would that of `claude -p`. */
function mayExit(agent: string | undefined): boolean {
  return agent !== undefined || !isInteractive;
}

async function offerTools($: EngineInterface): Promise<void> {
  for (const { name, description, parameters } of await ask<ToolSpec[]>($, { action: "tools" })) {
    await $.tool.register({ name, description, inputSchema: parameters, isDeferred: false });
    hasTools = true;
  }
}

async function runTool($: EngineInterface, event: ToolCallInput, takesPictures: boolean): Promise<ToolCallResult> {
  const { tool, tool_use_id: newest, agentId: agent, ...input } = event;
  const call = { name: tool.slice(PREFIX.length), arguments: input, attachments: takesPictures };
  const { attachments = [], ...answer } = await ask<ToolAnswer>($, { action: "tool", ...call, agent, newest });
  if (answer.error !== undefined) {
    return { deny: answer.error };
  }
  const text = JSON.stringify(answer);
  const blocks = attachments.map(({ media_type, data }) =>
    data !== undefined && media_type?.startsWith("image/")
      ? { type: "image", source: { type: "base64", media_type, data } }
      : { type: "text", text: "An attachment that is no picture cannot be shown here." },
  );
  return blocks.length > 0 ? { result: text, content: [{ type: "text", text }, ...blocks] } : { result: text };
}

async function remindersOf($: EngineInterface, agent: string | undefined): Promise<Reminder[]> {
  const known = agent ? subagentsReminders.get(agent) : (await $.state.get(REMINDERS)).value;
  return known ?? [];
}

async function keepReminders($: EngineInterface, agent: string | undefined, reminders: Reminder[]): Promise<void> {
  if (agent) {
    subagentsReminders.set(agent, reminders);
  } else {
    // They are saved with the conversation, for a resume or a fork.
    await $.state.set(REMINDERS, reminders, { lasts: "transcript" });
  }
}

/** Gives whether the model has these words already. */
async function noteReminder($: EngineInterface, agent: string | undefined, reminder: Reminder): Promise<boolean> {
  const known = await remindersOf($, agent);
  await keepReminders($, agent, after(known, reminder));
  return isRepeated(known, reminder);
}

async function repeatReminders($: EngineInterface, agentId: string | undefined): Promise<void> {
  const known = await remindersOf($, agentId);
  if (known.length > 0) {
    const text = known.map((reminder) => reminder.text).join("\n\n");
    await $.session.append({ message: { type: "user", content: [{ type: "text", text }] }, agentId });
    await keepReminders($, agentId, known.map((reminder) => ({ ...reminder, isRepeated: true })));
  }
}

function held(message: SessionMessage): object {
  return {
    id: message.handle,
    is_reply: message.role === "assistant",
    text: message.text,
    calls: message.toolUses.map((call) => call.tool_use_id),
    results: message.toolResults?.map((result) => result.tool_use_id),
  };
}

async function compact($: EngineInterface, event: SessionCompactInput, reason: string | undefined): Promise<Compaction> {
  const isManual = event.trigger === "manual" && !event.agentId;
  const waited = isManual ? await waitForNote($, event.instructions).catch(() => 0) : 0;
  cancelNote(event.agentId);
  const { context } = await $.session.usage();
  return ask($, {
    action: "compact",
    waited,
    agent: event.agentId,
    newest: event.messages.at(-1)?.handle,
    focus: event.instructions,
    context: {
      messages: event.messages.map(held),
      model: await $.session.model(),
      // The figures are the main conversation's. A subagent may run on a model with a smaller window.
      tokens: event.agentId ? undefined : context.tokens,
      window: event.agentId ? undefined : context.window,
      allows_gaps: true,
      quotes_request: true,
      reason,
      tool_prefix: hasTools ? PREFIX : null,
    },
  });
}

export const register: Register = (on) => {
  on("session.start", async ($, event, next) => {
    isInteractive = event.isInteractive;
    await offerTools($).catch(() => undefined);
    await $.command.register({
      name: "throughline",
      description: "Show what the last compaction kept; search, restore or pin",
      argumentHint: "[search WORDS | restore N | pin TEXT | stats]",
    });
    return next(event);
  });

  on("session.end", async ($, event, next) => {
    label = "Throughline";
    endNotes();
    await restoreLimit($);
    return next(event);
  });

  on("session.compact", async ($, event, next) => {
    if (!COMPACTS) {
      return next(event);
    }
    if (event.trigger === "precompute") {
      return { skip: "Throughline compacts at once when that is due." };
    }
    const isAutomatic = event.trigger === "auto";
    const lowered = await restoreLimit($);
    const reason = isAutomatic && !event.agentId ? lowered : undefined;
    try {
      const compaction = await compact($, event, reason);
      // After any other, a prompt comes first and brings them along.
      if (isAutomatic) {
        await repeatReminders($, event.agentId);
      }
      // Claude Code puts our name before it.
      $.ui.log(compaction.notice.replace(/^Throughline /, ""));
      label = event.agentId ? label : compaction.label;
      $.ui.invalidate("ui.render");
      const staying = event.messages.filter((_, index) => compaction.kept.includes(index));
      return { messages: [{ role: "user", text: compaction.checkpoint, toolUses: [] }, ...staying] };
    } catch (error) {
      // Claude Code's own limit is not reached, so there is no need for its summary yet.
      if (reason !== undefined) {
        return { skip: `Throughline could not compact: ${causeOf(error)}` };
      }
      $.ui.log(`Throughline could not compact, so Claude Code does: ${causeOf(error)}`);
      return next(event);
    }
  }).catch((_, event, next) => next(event));

  on("prompt.attachment", async ($, event, next) => {
    const isShortened = event.type === "plan_mode" && event.detail?.reminder === "sparse";
    if (!COMPACTS || !bearsOnUs(event.type) || isShortened) {
      return next(event);
    }
    noting = noting.then(() => noteReminder($, event.agentId, event)).catch(() => false);
    return (await noting) ? { text: null } : next(event);
  });

  on("turn.start", async ($, event, next) => {
    if (COMPACTS && !event.agentId) {
      await beforeTurn($).catch(() => undefined);
    }
    return next(event);
  });

  on("turn.step", async function* ($, event, next) {
    const result = yield* next(event);
    observeStep(result);
    if (COMPACTS && result.usage) {
      const takesNote = result.toolUses.length > 0 || !mayExit(event.agentId);
      await afterStep($, event, result.usage, takesNote).catch(() => undefined);
    }
    return result;
  });

  on("turn.complete", (_, event, next) => {
    if (mayExit(event.agentId)) {
      cancelNote(event.agentId);
    }
    return next(event);
  });

  // A lookup changes nothing, and reaches no further than the project. A rule of the user's still holds.
  on("tool.check", { tool: LOOKUPS }, async (_, event, next) => {
    const verdict = await next(event);
    return verdict.decision === "ask" && verdict.rule === undefined ? { decision: "allow" } : verdict;
  }).catch((_, event, next) => next(event));

  // In plan mode it would ask all the same, since it does not take a plugin's word that a tool only reads.
  on("tool.call", { tool: LOOKUPS }, async ($, event, next) => {
    if ((await $.state.get(MODE)).value !== "plan") {
      return next(event);
    }
    const { decision, rule } = await $.tool.check({ tool: event.tool, input: {} });
    return decision === "deny" || (decision === "ask" && rule !== undefined) ? next(event) : runTool($, event, false);
  }).catch((_, event, next) => next(event));

  on("tool.run", { tool: OUR_TOOLS }, ($, event) => runTool($, event, true)).catch(() => ({
    deny: "Throughline did not answer; `throughline doctor` tells why.",
  }));

  on("command.run", { command: "throughline" }, async ($, event) => {
    const { text, context } = await ask<{ text: string; context?: string }>($, { action: "command", line: event.args }).catch(
      (error: unknown) => ({ text: causeOf(error), context: undefined }),
    );
    return { text, context: context === undefined ? [] : [context], isTextDisplayOnly: true };
  });

  on("ui.render", { component: "UserMessage" }, (_, event, next) => {
    const isFolded = event.props.text.startsWith("<history-checkpoint>") && !event.props.isExpanded;
    const text = isFolded ? "Throughline's checkpoint of the earlier conversation (ctrl+o shows it)" : event.props.text;
    return next({ ...event, props: { ...event.props, text } });
  });

  on("ui.render", { component: "SessionMode" }, (_, event, next) =>
    next({ ...event, props: { ...event.props, modes: [...event.props.modes, label] } }),
  );
};
