// Asks `throughline plugin`, one process for each request.

import type { EngineInterface } from "claude-code";

import { COMMAND } from "./command.ts";

const PATIENCE_MILLISECONDS = 20_000;

export function causeOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export async function ask<Answer>($: EngineInterface, request: object): Promise<Answer> {
  const { transcriptPath } = await $.session.info();
  const session = { session: await $.session.id(), folder: await $.session.cwd(), log: transcriptPath || undefined };
  const options = { stdin: JSON.stringify({ ...session, ...request }), timeoutMs: PATIENCE_MILLISECONDS };
  const { exitCode, stdout, stderr } = await $.process.run([...COMMAND, "plugin", "claude-code"], options);
  if (exitCode !== 0) {
    throw new Error(stderr.trim().split("\n")[0]);
  }
  return JSON.parse(stdout) as Answer;
}
