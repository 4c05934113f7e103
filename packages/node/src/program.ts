import { createRequire } from "node:module";

import { ThroughlineError } from "./errors.js";

const require = createRequire(import.meta.url);

/** THROUGHLINE_BIN, else the program in this platform's package. */
export function findProgram(): string {
  if (process.env.THROUGHLINE_BIN) {
    return process.env.THROUGHLINE_BIN;
  }
  const holder = `throughline-ai-${process.platform}-${process.arch}`;
  const name = process.platform === "win32" ? "throughline.exe" : "throughline";
  try {
    return require.resolve(`${holder}/bin/${name}`);
  } catch (cause) {
    // The `throughline` on PATH may be this package's own launcher, so it is no way out.
    const remedy = `install the package ${holder}, or name the program in THROUGHLINE_BIN`;
    throw new ThroughlineError("process", `cannot find the throughline program; ${remedy}`, { cause });
  }
}
