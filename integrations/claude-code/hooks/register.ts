// Lets Throughline compact in Claude Code's place. Archiving and the recovery tools are the hooks' and the MCP server's.

import type { EngineInterface, Register, SessionCompactInput, SessionMessage } from "claude-code";

import { COMMAND } from "./command.ts";

const PATIENCE_MILLISECONDS = 20_000;
const SEARCH = "history_search";

interface Compaction {
  checkpoint: string;
  /** Indexes of the messages that stay. */
  kept: number[];
  notice: string;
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

async function compact($: EngineInterface, event: SessionCompactInput): Promise<Compaction> {
  const { transcriptPath } = await $.session.info();
  const { context } = await $.session.usage();
  const tools = await $.tool.list();
  const search = tools.find((tool) => tool.name.endsWith(`throughline__${SEARCH}`));
  const request = {
    action: "compact",
    session: await $.session.id(),
    log: transcriptPath,
    agent: event.agentId,
    focus: event.instructions,
    context: {
      messages: event.messages.map(held),
      model: await $.session.model(),
      // The figures are the main conversation's. A subagent may run on a model with a smaller window.
      tokens: event.agentId ? undefined : context.tokens,
      window: event.agentId ? undefined : context.window,
      allows_gaps: true,
      tool_prefix: search?.name.slice(0, -SEARCH.length),
    },
  };
  const options = { stdin: JSON.stringify(request), timeoutMs: PATIENCE_MILLISECONDS };
  const { exitCode, stdout, stderr } = await $.process.run([...COMMAND, "plugin", "claude-code"], options);
  if (exitCode !== 0) {
    throw new Error(stderr.trim().split("\n")[0]);
  }
  return JSON.parse(stdout) as Compaction;
}

export const register: Register = (on) => {
  on("session.compact", async ($, event, next) => {
    if (event.trigger === "precompute") {
      return { skip: "Throughline compacts at once when that is due." };
    }
    try {
      const { checkpoint, kept, notice } = await compact($, event);
      const staying = event.messages.filter((_, index) => kept.includes(index));
      $.ui.log(notice);
      return { messages: [{ role: "user", text: checkpoint, toolUses: [] }, ...staying] };
    } catch (error) {
      const cause = error instanceof Error ? error.message : String(error);
      $.ui.log(`Throughline could not compact, so Claude Code does: ${cause}`);
      return next(event);
    }
  }).catch((_, event, next) => next(event));
};
