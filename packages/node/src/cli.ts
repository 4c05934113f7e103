#!/usr/bin/env node
// The `throughline` command: runs this platform's program, and ends as it does.

import { spawn } from "node:child_process";
import { constants } from "node:os";

import { findProgram } from "./program.js";

function fail(error: unknown): never {
  console.error(`error: ${error instanceof Error ? error.message : String(error)}`);
  process.exit(1);
}

try {
  const child = spawn(findProgram(), process.argv.slice(2), { stdio: "inherit" });
  for (const signal of ["SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => child.kill(signal));
  }
  // A terminal sends its Ctrl-C to both of us, and the program must not get it twice.
  process.on("SIGINT", () => process.stdin.isTTY || child.kill("SIGINT"));
  child.on("error", fail);
  child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
} catch (error) {
  fail(error);
}
