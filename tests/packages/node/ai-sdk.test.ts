// What the middleware hands a model. ../test_frameworks.py has the long runs.

import assert from "node:assert/strict";
import { test } from "node:test";

import { generateText, simulateReadableStream, streamText, wrapLanguageModel } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { throughlineMiddleware, withThroughline } from "throughline-ai/ai-sdk";

import { open, reply, report } from "./support.ts";

type Prompt = Parameters<MockLanguageModelV4["doGenerate"]>[0]["prompt"];

function round(number: number): Prompt {
  const about = { toolCallId: `call_${number}`, toolName: "read", providerOptions: { google: { signed: number } } };
  return [
    { role: "assistant", content: [{ type: "tool-call", input: { number }, ...about }] },
    { role: "tool", content: [{ type: "tool-result", output: { type: "error-json", value: [report(number)] }, ...about }] },
  ];
}

test("kept messages are the SDK's own, and a shortened result loses only text", async (t) => {
  const model = new MockLanguageModelV4({ doGenerate: reply({ type: "text", text: "Alike." }) });
  const settings = { budget: 4_000, trigger: "now", policy: "mask", recall: false } as const;
  const wrapped = wrapLanguageModel({ model, middleware: throughlineMiddleware(open(t).session("demo"), settings) });
  const data = { type: "data", data: new Uint8Array([1, 2, 3]) } as const;
  const prompt: Prompt = [
    { role: "system", content: "Be brief.", providerOptions: { anthropic: { cacheControl: { type: "ephemeral" } } } },
    { role: "user", content: [{ type: "text", text: "Survey the reports." }] },
    ...[...Array(26).keys()].flatMap(round),
    { role: "assistant", content: [{ type: "tool-call", toolCallId: "m", toolName: "mcp", input: {}, providerExecuted: true }] },
    { role: "tool", content: [{ type: "tool-approval-response", approvalId: "a", approved: true }] },
    { role: "user", content: ["image/png", "application/pdf"].map((mediaType) => ({ type: "file", mediaType, data })) },
  ];
  await wrapped.doGenerate({ prompt });

  const sent = model.doGenerateCalls[0]!.prompt;
  for (const at of [0, -3, -2, -1]) {
    assert.equal(sent.at(at), prompt.at(at));
  }
  const results = sent.flatMap((message) => (message.role === "tool" && !prompt.includes(message) ? message.content : []));
  assert.ok(results.length > 0);
  for (const result of results) {
    assert.ok(result.type === "tool-result" && result.output.type === "error-text");
    assert.match(result.output.value, /history_read/);
    assert.deepEqual(result.providerOptions, { google: { signed: Number(result.toolCallId.slice(5)) } });
  }
});

test("a chat without tools of its own goes on after a search", async (t) => {
  const search = reply({ type: "tool-call", toolCallId: "a", toolName: "history_search", input: '{"query":"locker"}' });
  const model = new MockLanguageModelV4({ doGenerate: [search, reply({ type: "text", text: "Found." })] });
  const result = await generateText(await withThroughline(open(t).session("demo"), { model, prompt: "My locker is L-1." }));
  assert.equal(result.text, "Found.");
  assert.match(JSON.stringify(model.doGenerateCalls[1]!.prompt.at(-1)), /L-1/);
});

test("another error in a stream reaches the application, and is not retried", async (t) => {
  const error = new Error("The key is wrong.");
  const model = new MockLanguageModelV4({
    doStream: { stream: simulateReadableStream({ chunks: [{ type: "error", error }] }) },
  });
  const seen: unknown[] = [];
  const options = await withThroughline(open(t).session("demo"), { model, prompt: "Hello." });
  await streamText({ ...options, onError: (event) => void seen.push(event.error) }).consumeStream();
  assert.deepEqual([seen[0], model.doStreamCalls.length], [error, 1]);
});

test("a citation goes with a compaction, and the part's other options stay", async (t) => {
  const model = new MockLanguageModelV4({ doGenerate: reply({ type: "text", text: "A year." }) });
  const settings = { budget: 4_000, trigger: "now", recall: false } as const;
  const wrapped = wrapLanguageModel({ model, middleware: throughlineMiddleware(open(t).session("demo"), settings) });
  const part = { type: "text", text: "Dues are 9 pounds." } as const;
  const citations = [{ type: "char_location", cited_text: part.text, document_index: 0 }];
  const prompt: Prompt = [
    { role: "user", content: [{ type: "text", text: "Survey the reports." }] },
    ...[...Array(26).keys()].flatMap(round),
    { role: "assistant", content: [{ ...part, providerOptions: { anthropic: { citations, other: 1 } } }] },
    { role: "user", content: [{ type: "text", text: "And the term?" }] },
  ];
  await wrapped.doGenerate({ prompt });
  const sent = model.doGenerateCalls[0]!.prompt;
  assert.deepEqual(sent.at(-2)?.content, [{ ...part, providerOptions: { anthropic: { other: 1 } } }]);
});
