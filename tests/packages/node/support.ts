import { mkdtempSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";

import type { MockLanguageModelV4 } from "ai/test";
import { type Options, Throughline } from "throughline-ai";

export type Reply = Awaited<ReturnType<MockLanguageModelV4["doGenerate"]>>;

const usage = {
  inputTokens: { total: undefined, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
  outputTokens: { total: undefined, text: undefined, reasoning: undefined },
};

export function reply(part: Reply["content"][number]): Reply {
  const unified = part.type === "tool-call" ? "tool-calls" : "stop";
  return { content: [part], usage, warnings: [], finishReason: { unified, raw: undefined } };
}

export const DETAIL = "the quokka ledger replica answers in the colour burnt ochre";

/** A new folder in the scratch HOME that the tests run with. */
export function scratch(): string {
  return mkdtempSync(join(homedir(), "archive-"));
}

export function open(t: TestContext, options: Options = {}): Throughline {
  const line = new Throughline({ home: scratch(), ...options });
  t.after(() => line.close());
  return line;
}

export function report(number: number): string {
  const lines = [...Array(20).keys()].map((at) => `replica ${number}-${at} answers in its usual colour`);
  return [...lines, ...(number === 1 ? [DETAIL] : []), ...lines.slice(0, 3)].join("\n");
}
