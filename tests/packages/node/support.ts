import { mkdtempSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";

import { type Options, Throughline } from "throughline-ai";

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
