// Asks the agent's own model for a hand-over note, in the background.

import type { EngineInterface, ModelUsage, TurnStepResult } from "claude-code";

import { ask } from "./client.ts";

const DEADLINE_MILLISECONDS = 180_000;
/** How long /compact waits for a note that it asks for. */
const MANUAL_MILLISECONDS = 30_000;
/** How long it waits for one that is under way. That counts against the ten seconds that a hook has. */
const PENDING_MILLISECONDS = 6_000;

export interface Question {
  id: string;
  prompt: string;
}

/** A subagent's id, or none for the main conversation. */
type Agent = string | undefined;

/** The note that each has been asked for since its last compaction. */
const asked = new Map<Agent, { stop: AbortController; stored: Promise<void> }>();
/** A question is added to the last request, which a new process lacks. */
let hasRequest = false;
let providerRunsTools = false;

export function promptTokens(usage: ModelUsage): number {
  return usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;
}

export function observeStep(step: TurnStepResult): void {
  hasRequest ||= step.usage !== null;
  providerRunsTools ||= step.serverToolUses !== undefined;
}

/** There is none where the provider could run a tool by itself, as it does an advisor. */
export async function wayOfAsking($: EngineInterface): Promise<"prompt" | undefined> {
  const hasAdvisor = Boolean(await $.settings.read({ key: "advisorModel" }));
  return hasRequest && !hasAdvisor && !providerRunsTools ? "prompt" : undefined;
}

async function answer($: EngineInterface, agent: Agent, question: Question, timeoutMs: number, signal: AbortSignal): Promise<void> {
  // Claude Code takes a step's request for its last one only once our hook has returned.
  await $.clock.sleep(50);
  const reply = await $.model.complete({ from: { agentId: agent }, prompt: question.prompt, timeoutMs }, { signal });
  if (!reply.isAnswered && reply.reason === "aborted") {
    return;
  }
  const isNote = reply.isAnswered && !reply.content?.some((block) => block.type.endsWith("tool_use"));
  const { cache_read_input_tokens: cache_read, output_tokens: output } = reply.usage;
  const usage = { input: promptTokens(reply.usage), cache_read, output };
  await ask($, { action: "note", agent, id: question.id, text: isNote ? reply.text : undefined, usage });
}

/** It settles once the answer is stored, and never fails. */
export function writeNote($: EngineInterface, agent: Agent, question: Question, timeoutMs = DEADLINE_MILLISECONDS): Promise<void> {
  const stop = new AbortController();
  const stored = answer($, agent, question, timeoutMs, stop.signal).catch(() => undefined);
  asked.set(agent, { stop, stored });
  return stored;
}

/** For /compact: asks for a note unless that was done, and gives the milliseconds that it has waited for it. */
export async function waitForNote($: EngineInterface, focus: string | undefined): Promise<number> {
  const start = await $.clock.now();
  const earlier = asked.get(undefined);
  const asking = await wayOfAsking($);
  if (earlier) {
    await Promise.race([earlier.stored, $.clock.sleep(PENDING_MILLISECONDS)]);
  } else if (asking) {
    const { tokens, window } = (await $.session.usage()).context;
    const request = { action: "question", context: { tokens, window }, asking, focus };
    const { question } = await ask<{ question?: Question | null }>($, request);
    if (question) {
      await writeNote($, undefined, question, MANUAL_MILLISECONDS);
    }
  }
  return Math.round((await $.clock.now()) - start);
}

export function cancelNote(agent: Agent): void {
  asked.get(agent)?.stop.abort();
  asked.delete(agent);
}

export function endNotes(): void {
  [...asked.keys()].forEach(cancelNote);
  hasRequest = false;
}
