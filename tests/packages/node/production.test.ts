// Failures, watching, settings, steps and sliding windows. The Python tests beside this folder have the same.

import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";

import { type MCPTransport, createMCPClient } from "@ai-sdk/mcp";
import { trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { type ModelMessage, Output, ToolLoopAgent, type ToolSet, generateText, isStepCount, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import type { Report, Session } from "throughline-ai";
import { type AdapterSettings, withThroughline } from "throughline-ai/ai-sdk";
import { z } from "zod";

import { CODE, Chat, SECRET, call, search, text } from "./chat.ts";
import { open, report, scratch } from "./support.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";
const ticket = tool({ inputSchema: z.object({}), execute: () => "Ticket T-7." });
const asksForNote = (prompt: unknown[]): boolean => /^(?!.*<history-checkpoint>).*hand-over note/.test(JSON.stringify(prompt.at(-1)));

type CallOptions = MockLanguageModelV4["doGenerateCalls"][number];

function assertThreeCompactionsKept(rule: string, model: MockLanguageModelV4): void {
  const sent = model.doGenerateCalls.map(({ prompt }) => JSON.stringify(prompt));
  const checkpoints = new Set(sent.flatMap((prompt) => /<history-checkpoint>.*<\/history-checkpoint>/.exec(prompt) ?? []));
  assert.ok(checkpoints.size >= 3, `there were ${checkpoints.size} compactions`);
  assert.ok(sent.every((prompt) => prompt.includes(rule)));
}

function warningsOf(t: TestContext): () => string[] {
  const emit = t.mock.method(process, "emitWarning", () => undefined);
  return () => emit.mock.calls.map((each) => String(each.arguments[0]));
}

test("while the program fails the chat goes on, warns once, and then catches up", async (t) => {
  const warnings = warningsOf(t);
  const program = join(scratch(), "throughline");
  const chat = new Chat(open(t, { program }).session("chat-1"));
  await chat.say(SECRET);
  assert.match(await chat.say("Search.", search()), /cannot be read at the moment/);
  await assert.rejects(new Chat(chat.session, { onError: "raise" }).say("Hello."), { kind: "process" });

  symlinkSync(join(import.meta.dirname, "../../venv/bin/throughline"), program);
  await chat.say("Search.", search());
  assert.ok(JSON.stringify(chat.model.doGenerateCalls.at(-1)!.prompt.at(-1)).includes(CODE));
  assert.equal(warnings().length, 1);
  await assert.rejects(new Chat(chat.session, { policy: "no such" }).say("Hello."), { kind: "usage" });
});

test("compactions and lookups can be watched without their text", async (t) => {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  t.after(() => trace.disable());
  const reports: Report[] = [];
  const chat = new Chat(open(t).session("chat-1"), { compactAt: "50%", onCompact: (done) => reports.push(done) });
  await chat.say(SECRET);
  await chat.talkUntilCompacted();
  await chat.say("Search.", search());

  const spans = exporter.getFinishedSpans().map(({ name, attributes }) => ({ name, attributes }));
  const after = spans.filter(({ name }) => name === "throughline.compact").map((span) => span.attributes["throughline.tokens_after"]);
  assert.deepEqual(after, reports.map((done) => done.tokensAfter));
  assert.ok(reports[0]!.decision.tokens < 2_400);
  assert.equal(spans.find(({ name }) => name === "throughline.lookup")?.attributes["throughline.tool"], "history_search");
  assert.doesNotMatch(JSON.stringify([spans, reports]), /heron/);
});

test("an agent takes the user, the chat and a document from options of its own", async (t) => {
  const line = open(t, { caller: "shop" });
  await line.pin("Ann is allergic to sesame.", { endUser: "ann" });
  await line.session("earlier", { endUser: "ann" }).ingest([{ role: "user", content: SECRET }]);
  const callOptionsSchema = z.object({ chatId: z.string(), userId: z.string().optional() });
  type Own = z.infer<typeof callOptionsSchema>;
  const model = new MockLanguageModelV4({ doGenerate: [search(), text("Found.")] });
  const settings = {
    session: (own: Own) => own.chatId,
    endUser: (own: Own) => own.userId!,
    keepInView: (own: Own) => `The terms of ${own.userId}.`,
    earlierChats: true,
  };
  const agent = new ToolLoopAgent(await withThroughline(line, { model, callOptionsSchema }, settings));
  await agent.generate({ prompt: "Hello.", options: { chatId: "chat-1", userId: "ann" } });

  assert.match(JSON.stringify(model.doGenerateCalls[0]), /The terms of ann.*sesame/);
  assert.ok(JSON.stringify(model.doGenerateCalls[1]).includes(CODE));
  await assert.rejects(agent.generate({ prompt: "Hello.", options: { chatId: "chat-1" } }), /must return a string/);
});

test("old pictures go, and one can be read back", async (t) => {
  const chat = new Chat(open(t).session("chat-1"), { keepPictures: 1, window: 100_000 });
  const counts = [];
  for (const number of [0, 1, 2]) {
    const sent = await chat.say([{ type: "text", text: `Screen ${number}.` }, { type: "file", mediaType: "image/png", data: PIXEL }]);
    counts.push(sent.split(PIXEL).length - 1);
  }
  assert.deepEqual(counts, [1, 2, 1]);
  await chat.say("Show me the first again.", call("history_read", { reference: 1 }));
  const [result, files] = chat.model.doGenerateCalls.at(-1)!.prompt.slice(-2);
  assert.deepEqual([result, files].map((message) => JSON.stringify(message).includes(PIXEL)), [false, true]);
  assert.ok(files?.role === "user" && files.content[1]?.type === "file");
});

for (const stopWhen of [undefined, isStepCount(1)]) {
  test(`a lookup is no step of the application's, ${stopWhen ? "with" : "without"} stopWhen`, async (t) => {
    const model = new MockLanguageModelV4({ doGenerate: [search(), search(), call("ticket", {}), text("Unreached.")] });
    const options = { model, tools: { ticket }, stopWhen, prompt: "File it." };
    const result = await generateText(await withThroughline(open(t).session("chat-1"), options));
    assert.equal(result.finalStep.toolResults[0]?.output, "Ticket T-7.");
  });
}

test("a model that only searches loses the tools, and answers", async (t) => {
  const model = new MockLanguageModelV4({ doGenerate: async ({ tools }) => (tools ? search() : text("I do not know.")) });
  const session = open(t).session("chat-1", { endUser: "ann" });
  const result = await generateText(await withThroughline(session, { model, prompt: "Where?" }, { earlierChats: true }));
  assert.equal(result.text, "I do not know.");
});

test("a prepareStep that picks a model and its tools is still compacted", async (t) => {
  const chat = new Chat(open(t).session("chat-1"), { window: 2_500 });
  const picked = new MockLanguageModelV4({ doGenerate: async () => chat.script.shift() ?? text("Filed.") });
  chat.options = { tools: { ticket }, prepareStep: () => ({ model: picked, activeTools: ["ticket"] }) };
  await chat.say(SECRET);
  for (let number = 2; number < 18; number++) {
    await chat.say(report(number));
  }
  await chat.say("Search.", search());
  assertThreeCompactionsKept(SECRET, picked);
  assert.ok(JSON.stringify(picked.doGenerateCalls.at(-1)!.prompt.at(-1)).includes(CODE));
});

test("an agent that works as a tool has a session of its own", async (t) => {
  const line = open(t);
  const chat = new Chat(line.session("chat-1"));
  const inner = new Chat(chat.session);
  chat.options = { tools: { survey: tool({ inputSchema: z.object({}), execute: async () => (await inner.say(report(1))).length }) } };
  await chat.say("Ask the surveyor.", call("survey", {}));
  assert.deepEqual((await line.sessions()).map(({ session }) => session).sort(), ["chat-1", "chat-1/@survey.call_0"]);
});

test("a result that failed is archived as one", async (t) => {
  const refund = tool({ inputSchema: z.object({}), execute: (): string => assert.fail("The bank is closed.") });
  const model = new MockLanguageModelV4({ doGenerate: [call("refund", {}), text("Sorry.")] });
  const session = open(t).session("chat-1");
  await new ToolLoopAgent(await withThroughline(session, { model, tools: { refund } })).generate({ prompt: "Refund it." });
  assert.match(JSON.stringify(await session.export({ to: "anthropic" })), /"is_error":true/);
});

test("a call that a person denied is archived as one that failed", async (t) => {
  const refund = tool({ inputSchema: z.object({}), needsApproval: true, execute: (): string => assert.fail("It ran.") });
  const model = new MockLanguageModelV4({ doGenerate: [call("refund", {}), text("Sorry.")] });
  const session = open(t).session("chat-1");
  const messages: ModelMessage[] = [{ role: "user", content: "Refund it." }];
  const asked = await generateText(await withThroughline(session, { model, tools: { refund }, messages }));
  const { approvalId } = asked.content.find((part) => part.type === "tool-approval-request")!;
  const denial = { type: "tool-approval-response", approvalId, approved: false, reason: "It is over the limit." } as const;
  messages.push(...asked.responseMessages, { role: "tool", content: [denial] });
  await generateText(await withThroughline(session, { model, tools: { refund }, messages }));
  const archived = JSON.stringify(await session.export({ to: "anthropic" }));
  assert.ok(archived.includes('"is_error":true') && archived.includes("over the limit"));
});

test("the engine is told which tools only read", async (t) => {
  const inputSchema = { type: "object" };
  const tools = [{ name: "refund", inputSchema }, { name: "look_up_order", inputSchema, annotations: { readOnlyHint: true } }];
  const hello = { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "orders", version: "1" } };
  const transport: MCPTransport = {
    start: async () => undefined,
    close: async () => undefined,
    async send(message) {
      if ("method" in message && "id" in message) {
        transport.onmessage?.({ jsonrpc: "2.0", id: message.id, result: message.method === "tools/list" ? { tools } : hello });
      }
    },
  };
  const chat = new Chat(open(t).session("chat-1"), { readOnlyTools: ["weather"] });
  const client = await createMCPClient({ transport });
  chat.options = { tools: (await client.tools()) as unknown as ToolSet };
  const request = t.mock.method(chat.session.connection, "request");
  await chat.say("Hello.");
  const params = request.mock.calls.find((each) => each.arguments[0] === "prepare")?.arguments[1];
  assert.deepEqual((params as Record<string, unknown>).read_only_tools, ["weather", "look_up_order"]);
});

test("one lookup gives every matching line, or several messages, or a document", async (t) => {
  const pdf = Buffer.from("%PDF-1.4\n1 0 obj <</Type /Page>> endobj\n".repeat(20)).toString("base64");
  const chat = new Chat(open(t).session("chat-1"), { window: 100_000, compactAt: 4_000, budget: 2_000 });
  await chat.say([{ type: "text", text: "Parcel 0 has these terms." }, { type: "file", mediaType: "application/pdf", data: pdf }]);
  await chat.say("Parcel 1 is late.");
  await chat.talkUntilCompacted();
  const listed = await chat.say("List them.", call("history_search", { pattern: "^Parcel \\d", role: "user" }));
  assert.ok(listed.includes('matches\\":2') && listed.includes('"references"') && !listed.includes(pdf));
  await chat.say("Show me the terms again.", call("history_read", { references: "1-3" }));
  const [result, files] = chat.model.doGenerateCalls.at(-1)!.prompt.slice(-2);
  assert.match(JSON.stringify(result), /Parcel 0.*Parcel 1/);
  assert.ok(files?.role === "user" && files.content[1]?.type === "file" && JSON.stringify(files).includes(pdf));
});

test("what a prepareStep's window leaves out counts as compacted, until it is deleted", async (t) => {
  const line = open(t);
  const chat = new Chat(line.session("chat-1"));
  chat.options = { prepareStep: ({ messages }) => ({ messages: messages.slice(-5) }) };
  await chat.say(SECRET, text(`I will use ${CODE}.`));
  for (let parcel = 0; parcel < 8; parcel++) {
    await chat.say(`Where is parcel ${parcel}?`, text(`Parcel ${parcel} is near.`));
  }
  assertThreeCompactionsKept(SECRET, chat.model);
  assert.equal((await line.sessions())[0]?.messages, 18);

  chat.messages = chat.messages.slice(2);
  const sent = [await chat.say("Go on."), await chat.say("Search.", search()), await chat.say("Thank you.")];
  assert.ok(!sent.join().includes(CODE));
});

test("a note is asked for with the same prefix, and stands in the next checkpoint", async (t) => {
  const note = "The next step is to compare the reports.";
  const model = new MockLanguageModelV4({ doGenerate: async ({ prompt }) => text(asksForNote(prompt) ? note : "Filed.") });
  const session = open(t).session("chat-1");
  const messages: ModelMessage[] = [];
  for (let number = 2; number < 32; number++) {
    messages.push({ role: "user", content: report(number) });
    const options = await withThroughline(session, { model, messages }, { window: 8_000, notes: true });
    messages.push(...(await generateText(options)).responseMessages);
  }

  const prompts = model.doGenerateCalls.map(({ prompt }) => prompt);
  const at = prompts.findIndex(asksForNote);
  assert.deepEqual(prompts[at]?.slice(0, -1), prompts[at - 1]);
  assert.ok(prompts.map((prompt) => JSON.stringify(prompt)).find((sent) => sent.includes("<history-checkpoint>"))?.includes(note));
  assert.ok(!JSON.stringify([messages, await session.export()]).includes(note));
});

/** Chats through a compaction with a model that never answers the request for a note, and gives those requests. */
async function notesAskedFor(session: Session, options: object, settings: AdapterSettings): Promise<CallOptions[]> {
  const model = new MockLanguageModelV4({
    doGenerate: ({ prompt }) => (asksForNote(prompt) ? new Promise(() => undefined) : Promise.resolve(text("{}"))),
  });
  const messages: ModelMessage[] = [];
  for (let number = 2; number < 18; number++) {
    messages.push({ role: "user", content: report(number) });
    const ours = await withThroughline(session, { ...options, model, messages }, { window: 4_000, ...settings });
    messages.push(...(await generateText(ours)).responseMessages);
  }
  assert.match(JSON.stringify(model.doGenerateCalls.at(-1)?.prompt), /<history-checkpoint>/);
  return model.doGenerateCalls.filter(({ prompt }) => asksForNote(prompt));
}

test("nothing waits for a note, and closing the client cancels it", async (t) => {
  const line = open(t);
  const [asked] = await notesAskedFor(line.session("chat-1"), {}, { notes: true });
  assert.equal(asked?.abortSignal?.aborted, false);
  await line.close();
  assert.equal(asked.abortSignal.aborted, true);
});

test("no note is asked for by default, nor where the reply must be JSON or the provider could act", async (t) => {
  const line = open(t);
  assert.deepEqual(await notesAskedFor(line.session("default"), {}, {}), []);
  const withServer = { providerOptions: { anthropic: { mcpServers: [{ name: "orders" }] } } };
  for (const [at, options] of [{ output: Output.json() }, withServer].entries()) {
    assert.deepEqual(await notesAskedFor(line.session(`chat-${at}`), options, { notes: true }), []);
  }
});
