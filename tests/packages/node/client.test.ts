import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";

import { Throughline, ThroughlineError } from "throughline-ai";

import { DETAIL, open, report, scratch } from "./support.ts";

function history(rounds: number): object[] {
  const round = (number: number) => [
    {
      role: "assistant",
      tool_calls: [{ id: `call_${number}`, type: "function", function: { name: "read", arguments: "{}" } }],
    },
    { role: "tool", tool_call_id: `call_${number}`, content: report(number) },
  ];
  return [{ role: "user", content: "Survey\u2028the reports. 🦘" }, ...[...Array(rounds).keys()].flatMap(round)];
}

test("a loop compacts after an overflow, and the detail comes back", async (t) => {
  const line = open(t);
  const session = line.session("demo");
  const messages = history(40);
  const first = await session.prepare(messages, { resultCap: 0 });
  assert.equal(first.request, messages);

  const refusal = Object.assign(new Error("prompt is too long: 9000 tokens > 6000 maximum"), { status: 400 });
  assert.equal(await session.observeError(first, refusal), "overflow");
  const second = await session.prepare(messages);
  assert.ok(second.report.compacted && second.report.tokensAfter < 6_000);
  assert.equal(second.request.at(-1), messages.at(-1));
  await session.observe(second, { usage: { input: 2_345, cacheRead: 2_000 } });
  assert.equal((await session.status(second.request)).tokens, 2_345);

  const [hit] = (await session.search("quokka")).hits;
  const page = await session.read(hit!.reference);
  assert.ok(page.text.includes(DETAIL));
  assert.equal(page.nextOffset, null);
  assert.deepEqual(await session.export(), messages);
  await session.unpin(await session.pin("Be brief."));
  assert.deepEqual(await session.pins(), []);
  await session.forget();
  assert.deepEqual(await line.sessions(), []);
});

test("no argument and no caller reaches another's text", async (t) => {
  const line = open(t);
  await line.session("bob").ingest([{ role: "user", content: "My locker is L-2." }]);
  for (const session of [line.session("alice"), line.session("bob", { caller: "acme" })]) {
    await session.ingest([{ role: "user", content: "My locker is L-1." }]);
    assert.match(await session.tool("history_search", '{"query": "locker"}'), /"matches":1.*L-1/);
    for (const more of [{ session: "bob" }, { scope: "project" }]) {
      assert.match(await session.tool("history_search", { query: "locker", ...more }), /unknown key/);
    }
  }
});

test("the store's URL is not in the list of processes", async (t) => {
  const file = `${scratch()}/hunter2.db`;
  const line = open(t, { store: `sqlite:${file}` });
  await line.session("demo").pin("Be brief.");
  assert.ok(existsSync(file));
  assert.doesNotMatch(readFileSync(`/proc/${line.pid}/cmdline`, "utf8"), /hunter2/);
});

test("errors have a kind", async (t) => {
  const line = open(t);
  const is = (kind: string, words: RegExp) => (error: unknown) =>
    error instanceof ThroughlineError && error.kind === kind && words.test(error.message);
  assert.throws(() => line.session(undefined as unknown as string), is("usage", /not blank/));
  await assert.rejects(line.session("gone").search("x"), is("not_found", /no session/));
  await assert.rejects(line.session("s").prepare([1n]), is("input", /not JSON/));
  await assert.rejects(open(t, { program: "/no/such/file" }).sessions(), is("process", /cannot start/));
  await assert.rejects(open(t, { flags: ["--no-such-flag"] }).sessions(), is("process", /--no-such-flag/));
  await assert.rejects(open(t, { program: "echo" }).sessions(), is("version", /does not speak/));
});

test("a child that dies on a call or hangs is replaced", async (t) => {
  const line = open(t, { timeoutMs: 3_000 });
  const session = line.session("demo");
  await session.prepare(history(2));
  const first = line.pid!;
  process.kill(first, "SIGSTOP");
  const waiting = session.prepare(history(3));
  process.kill(first, "SIGKILL");
  assert.equal((await waiting).report.archived, 2);

  process.kill(line.pid!, "SIGSTOP");
  await assert.rejects(line.sessions(), /did not answer within 3000 ms/);
  assert.equal((await line.sessions()).length, 1);
});

test("closing ends the child, and a program that forgets to close still ends", async () => {
  const line = new Throughline({ home: scratch() });
  await line.sessions();
  const pid = line.pid!;
  await line.close();
  assert.throws(() => process.kill(pid, 0), /ESRCH/);

  const code = `new (require("throughline-ai").Throughline)({ home: process.argv[1] }).sessions().then(console.log)`;
  assert.equal(execFileSync(process.execPath, ["-e", code, scratch()], { encoding: "utf8", timeout: 60_000 }), "[]\n");
});
