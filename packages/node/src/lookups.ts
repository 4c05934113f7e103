// Tells a recovery tool which history its call came from. The SDK gives a tool only the call's id, and one session can
// serve several calls of a model at once.

import type { Session } from "./session.js";
import type { Branch } from "./types.js";

const RECOVERY_TOOLS = new Set(["history_search", "history_read", "history_pin"]);

/** For each session, the calls that have not run yet, by their ids. */
const waiting = new WeakMap<Session, Map<string, Lookups>>();

/** The calls of recovery tools in one reply. */
export class Lookups {
  branch: Branch = {};
  readonly #waiting: Map<string, Lookups>;

  constructor(session: Session) {
    this.#waiting = waiting.get(session) ?? new Map<string, Lookups>();
    waiting.set(session, this.#waiting);
  }

  /** Notes a call, and gives its id: another one if that is taken, since some providers number each reply's calls anew. */
  add(id: string, toolName: string): string {
    if (!RECOVERY_TOOLS.has(toolName)) {
      return id;
    }
    let free = id;
    for (let number = 2; this.#waiting.has(free); number++) {
      free = `${id}_${number}`;
    }
    this.#waiting.set(free, this);
    return free;
  }
}

/** A call that no middleware of this session saw, as after an approval, reads the session's current branch. */
export function takeBranch(session: Session, id: string): Branch {
  const calls = waiting.get(session);
  const branch = calls?.get(id)?.branch ?? {};
  calls?.delete(id);
  return branch;
}
