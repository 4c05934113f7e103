// Throughline in Claude Code: its compactor, the recovery tools, and /throughline. The command hooks archive the log.

import type {
  EngineInterface,
  ModelUsage,
  Register,
  SessionCompactInput,
  SessionMessage,
  ToolCallInput,
  ToolCallResult,
  TurnStepInput,
  TurnUsage,
} from "claude-code";

import type { ThroughlineReminder as Reminder } from "../types/index.d.ts";
import { COMMAND, COMPACTS } from "./command.ts";
import { after, bearsOnUs, isRepeated } from "./reminders.ts";

const PATIENCE_MILLISECONDS = 20_000;
const NOTE_MILLISECONDS = 180_000;
/** How long /compact waits for a note that it asks for. */
const MANUAL_NOTE_MILLISECONDS = 30_000;
/** How long it waits for one that is under way. That counts against the ten seconds that a hook has. */
const PENDING_NOTE_MILLISECONDS = 6_000;
const PREFIX = "mcp__throughline__";
const OUR_TOOLS = /^mcp__throughline__history_/;
const LOOKUPS = /^mcp__throughline__history_(search|read)$/;
/** The smallest that Claude Code takes. It then compacts from about 67K tokens on. */
const SMALLEST_WINDOW = "100000";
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

interface Question {
  id: string;
  prompt: string;
}

interface Due {
  /** Why to compact now. */
  reason?: string;
  question?: Question | null;
}

let label = "Throughline";
let hasTools = false;
let lastRequestTime: number | undefined;
/** Set while Claude Code is told to compact early, with the user's own value of the variable. */
let early: { reason: string; usualWindow: string | undefined } | undefined;
/** Whether the provider has run a tool by itself, as it then could for a note. */
let providerRunsTools = false;
/** The hand-over notes that are being written, by their subagent. */
const pendingNotes = new Map<string | undefined, { stop: AbortController; stored: Promise<unknown> }>();
const subagentsReminders = new Map<string, Reminder[]>();
/** Reminders come all at once, and are noted one after the other. */
let noting = Promise.resolve(false);

function causeOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

async function ask<Answer>($: EngineInterface, request: object): Promise<Answer> {
  const { transcriptPath } = await $.session.info();
  const session = { session: await $.session.id(), folder: await $.session.cwd(), log: transcriptPath || undefined };
  const options = { stdin: JSON.stringify({ ...session, ...request }), timeoutMs: PATIENCE_MILLISECONDS };
  const { exitCode, stdout, stderr } = await $.process.run([...COMMAND, "plugin", "claude-code"], options);
  if (exitCode !== 0) {
    throw new Error(stderr.trim().split("\n")[0]);
  }
  return JSON.parse(stdout) as Answer;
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

function promptTokens(usage: ModelUsage): number {
  return usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;
}

/** `undefined` where the provider could run a tool by itself, as it does an advisor. */
async function wayOfAsking($: EngineInterface): Promise<"prompt" | undefined> {
  const hasAdvisor = Boolean(await $.settings.read({ key: "advisorModel" }));
  return hasAdvisor || providerRunsTools ? undefined : "prompt";
}

/** Has the agent's model answer after its last request, and stores the answer. It never fails. */
async function writeNote($: EngineInterface, agentId: string | undefined, question: Question, timeoutMs: number): Promise<void> {
  const stop = new AbortController();
  const request = { from: { agentId }, prompt: question.prompt, timeoutMs };
  const stored = $.model.complete(request, { signal: stop.signal }).then((reply) => {
    const isNote = reply.isAnswered && !reply.content?.some((block) => block.type.endsWith("tool_use"));
    const { cache_read_input_tokens: cache_read, output_tokens: output } = reply.usage;
    const answer = { text: isNote ? reply.text : undefined, usage: { input: promptTokens(reply.usage), cache_read, output } };
    return stop.signal.aborted ? undefined : ask($, { action: "note", agent: agentId, id: question.id, ...answer });
  });
  pendingNotes.set(agentId, { stop, stored: stored.catch(() => undefined) });
  await stored.catch(() => undefined);
  if (!stop.signal.aborted) {
    pendingNotes.delete(agentId);
  }
}

function cancelNote(agentId: string | undefined): void {
  pendingNotes.get(agentId)?.stop.abort();
  pendingNotes.delete(agentId);
}

/** Gives the milliseconds that it has waited. */
async function waitForNote($: EngineInterface, focus: string | undefined): Promise<number> {
  const start = await $.clock.now();
  const pending = pendingNotes.get(undefined);
  const asking = await wayOfAsking($);
  if (pending) {
    await Promise.race([pending.stored, $.clock.sleep(PENDING_NOTE_MILLISECONDS)]);
  } else if (asking && lastRequestTime !== undefined) {
    const { tokens, window } = (await $.session.usage()).context;
    const { question } = await ask<Due>($, { action: "question", context: { tokens, window }, asking, focus });
    if (question) {
      await writeNote($, undefined, question, MANUAL_NOTE_MILLISECONDS);
    }
  }
  return Math.round((await $.clock.now()) - start);
}

/** Asks for a note if a compaction is near, and gives the reason for one that is due. */
async function check($: EngineInterface, agent: string | undefined, tokens: number, idle: number): Promise<string | undefined> {
  const { window, breakdown } = (await $.session.usage({ breakdown: "summary" })).context;
  const context = { tokens, window, limit: breakdown?.autoCompactThreshold, model: await $.session.model(), idle };
  // A new process has no request to add a question to.
  const canAsk = lastRequestTime !== undefined && breakdown?.isAutoCompactEnabled;
  const asking = canAsk ? await wayOfAsking($) : undefined;
  const { reason, question } = await ask<Due>($, { action: "due", agent, context, asking });
  if (question) {
    void writeNote($, agent, question, NOTE_MILLISECONDS);
  }
  return reason;
}

/** A plugin cannot compact in the middle of a turn, but it can make Claude Code's own limit come near. */
async function compactEarlyIfDue($: EngineInterface, tokens: number | undefined): Promise<void> {
  if (!COMPACTS || early || tokens === undefined) {
    return;
  }
  const now = await $.clock.now();
  const reason = await check($, undefined, tokens, Math.round((now - (lastRequestTime ?? now)) / 1000));
  if (reason !== undefined) {
    early = { reason, usualWindow: await $.env.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW") };
    await $.env.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", SMALLEST_WINDOW);
  }
}

async function afterStep($: EngineInterface, step: TurnStepInput, usage: TurnUsage): Promise<void> {
  const tokens = promptTokens(usage) + usage.output_tokens;
  if (!step.agentId) {
    lastRequestTime = await $.clock.now();
    await compactEarlyIfDue($, tokens);
  } else if (COMPACTS && step.model === (await $.session.model())) {
    // Only for the main conversation's model do we know the limit.
    await check($, step.agentId, tokens, 0);
  }
}

async function restoreLimit($: EngineInterface): Promise<void> {
  if (early) {
    await $.env.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", early.usualWindow);
    early = undefined;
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
    lastRequestTime = undefined;
    [...pendingNotes.keys()].forEach(cancelNote);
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
    const reason = isAutomatic && !event.agentId ? early?.reason : undefined;
    await restoreLimit($);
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
    if (!event.agentId) {
      await compactEarlyIfDue($, (await $.session.usage()).context.tokens).catch(() => undefined);
    }
    return next(event);
  });

  on("turn.step", async function* ($, event, next) {
    const result = yield* next(event);
    providerRunsTools ||= result.serverToolUses !== undefined;
    if (result.usage) {
      await afterStep($, event, result.usage).catch(() => undefined);
    }
    return result;
  });

  on("turn.complete", (_, event, next) => {
    if (event.agentId) {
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
