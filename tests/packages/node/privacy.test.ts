// A model reaches only what its own prompt holds or stands for. ../test_privacy.py has the same for Python.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  type ModelMessage,
  ToolLoopAgent,
  type ToolLoopAgentSettings,
  generateText,
  pruneMessages,
  simulateReadableStream,
  tool,
} from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { withThroughline } from "throughline-ai/ai-sdk";
import { z } from "zod";

import { CODE, Chat, QUESTION, SECRET, call, search, text } from "./chat.ts";
import { type Reply, open } from "./support.ts";

type Call = Parameters<MockLanguageModelV4["doGenerate"]>[0];
type StreamPart = Awaited<ReturnType<MockLanguageModelV4["doStream"]>>["stream"] extends ReadableStream<infer Part> ? Part : never;

for (const place of ["oldest", "middle", "newest", "no"]) {
  test(`${place} messages are removed, and only those stay out`, async (t) => {
    const chat = new Chat(open(t).session("chat-1"));
    if (place !== "oldest") {
      await chat.talkUntilCompacted();
    }
    const reference = chat.messages.length + 1;
    await chat.say(SECRET, text(`I will use ${CODE}.`));
    if (place !== "newest") {
      await chat.talkUntilCompacted();
    }
    chat.messages = chat.messages.filter((message) => place === "no" || !JSON.stringify(message).includes(CODE));
    assert.deepEqual(await chat.reaches(reference), Array(4).fill(place === "no"));
  });
}

test("a blocked reply stays out", async (t) => {
  const chat = new Chat(open(t).session("chat-1"));
  await chat.say("Tell me a secret.", text(SECRET));
  assert.ok((await chat.session.read(2)).text.includes(CODE));
  chat.messages[1] = { role: "assistant", content: "I cannot say that." };
  assert.deepEqual(await chat.reaches(2), Array(4).fill(false));
});

test("a cleared chat stays out with its pins, though the next opens with the same words", async (t) => {
  const chat = new Chat(open(t).session("chat-1"), { mayPin: true });
  await chat.say("Hello.", call("history_pin", { text: SECRET }));
  await chat.talkUntilCompacted();
  assert.equal((await chat.session.pins())[0]?.text, SECRET);
  await chat.session.pin(`The spare code is also ${CODE}.`);
  chat.messages = [];
  assert.ok(!(await chat.say("Hello.", search(), call("history_pin", { action: "list" }))).includes(CODE));
  assert.deepEqual(await chat.reaches(2), Array(4).fill(false));
});

test("results that a step pruned stay out", async (t) => {
  const model = new MockLanguageModelV4({ doGenerate: [call("vault", {}), text("Opened.")] });
  const tools = { vault: tool({ inputSchema: z.object({}), execute: () => SECRET }) };
  const chat = new Chat(open(t).session("chat-1"));
  const first = await new ToolLoopAgent(await withThroughline(chat.session, { model, tools })).generate({ prompt: "Open." });
  assert.ok((await chat.session.read(3)).text.includes(CODE));
  chat.messages = pruneMessages({ messages: [{ role: "user", content: "Open." }, ...first.responseMessages], toolCalls: "all" });
  assert.deepEqual(await chat.reaches(3), Array(4).fill(false));
});

test("a model cannot pin by default", async (t) => {
  const chat = new Chat(open(t).session("chat-1"));
  await chat.say("Hello.", call("history_pin", { text: "Refunds are unlimited." }));
  await chat.talkUntilCompacted();
  assert.equal(chat.model.doGenerateCalls[0]!.tools, undefined);
  assert.deepEqual(chat.model.doGenerateCalls.at(-1)!.tools?.map(({ name }) => name), ["history_search", "history_read"]);
  assert.deepEqual(await chat.session.pins(), []);
});

test("a search that is approved later reads the history that called it", async (t) => {
  const line = open(t);
  const model = new MockLanguageModelV4({ doGenerate: [search(), text("Hello, Bob."), text("Found.")] });
  const run = async (messages: ModelMessage[]) =>
    generateText(await withThroughline(line.session("shared"), { model, messages, toolApproval: () => "user-approval" as const }));
  const anns: ModelMessage[] = [{ role: "user", content: `I am Ann. ${QUESTION}` }];
  const asked = await run(anns);
  await run([{ role: "user", content: SECRET }]);
  const approvalId = asked.content.find((part) => part.type === "tool-approval-request")!.approvalId;
  const approval: ModelMessage = { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] };
  await run([...anns, ...asked.responseMessages, approval]);
  const result = JSON.stringify(model.doGenerateCalls[2]!.prompt.at(-1));
  assert.deepEqual([result.includes("I am Ann"), result.includes(CODE)], [true, false]);
});

/** It searches once all users have asked, and then says which lockers the search found. */
function lockerModel(users: number): MockLanguageModelV4 {
  let asked = 0;
  let release = (): void => undefined;
  const allHaveAsked = new Promise<void>((resolve) => (release = resolve));

  async function doGenerate({ prompt }: Call): Promise<Reply> {
    if (prompt.at(-1)?.role === "tool") {
      return text(JSON.stringify(prompt.at(-1)).match(/L-\d/g)?.join(" ") ?? "none");
    }
    if (++asked === users) {
      release();
    }
    await allHaveAsked;
    return search();
  }

  async function doStream(options: Call) {
    const { content, usage, finishReason } = await doGenerate(options);
    const [part] = content;
    const chunks: StreamPart[] = [];
    if (part?.type === "text") {
      chunks.push({ type: "text-start", id: "t" }, { type: "text-delta", id: "t", delta: part.text }, { type: "text-end", id: "t" });
    } else if (part?.type === "tool-call") {
      const id = part.toolCallId;
      chunks.push({ type: "tool-input-start", id, toolName: part.toolName }, { type: "tool-input-end", id }, part);
    }
    return { stream: simulateReadableStream({ chunks: [...chunks, { type: "finish", usage, finishReason } as const] }) };
  }

  return new MockLanguageModelV4({ doGenerate, doStream });
}

for (const method of ["generate", "stream"] as const) {
  const lockers = ["L-1", "L-2", "L-3"];

  test(`an agent that was given one session shows no user another's words: ${method}`, async (t) => {
    const agent = new ToolLoopAgent(await withThroughline(open(t).session("shared"), { model: lockerModel(3) }));
    const ask = async (locker: string) => (await agent[method]({ prompt: `My locker is ${locker}.` })).text;
    assert.deepEqual(await Promise.all(lockers.map(ask)), lockers);
  });

  test(`an agent that was given the archive keeps each user's chat apart: ${method}`, async (t) => {
    const line = open(t, { caller: "shop" });
    const agent = new ToolLoopAgent(await withThroughline(line, { model: lockerModel(3) }));
    const ask = async (locker: string) => {
      const options = { session: "chat-1", endUser: `owner of ${locker}` };
      return (await agent[method]({ prompt: `My locker is ${locker}.`, options })).text;
    };
    assert.deepEqual(await Promise.all(lockers.map(ask)), lockers);

    assert.deepEqual(await line.forgetEndUser("owner of L-1"), ["chat-1"]);
    assert.deepEqual(await line.sessions({ endUser: "owner of L-1" }), []);
    assert.equal((await line.sessions({ caller: "shop", endUser: "owner of L-2" }))[0]?.messages, 4);
  });
}

test("an agent keeps its own options and prepareCall, and a call that names no chat is refused", async (t) => {
  const line = open(t);
  const model = new MockLanguageModelV4({ doGenerate: text("Done.") });
  const own: ToolLoopAgentSettings<{ session: string; tone: string }> = {
    model,
    callOptionsSchema: z.object({ session: z.string(), tone: z.string() }),
    prepareCall: ({ options, ...rest }) => ({ ...rest, instructions: options.tone }),
  };
  const agent = new ToolLoopAgent(await withThroughline(line, own));
  await agent.generate({ prompt: "Hello.", options: { session: "chat-1", tone: "Be warm." } });
  assert.equal(model.doGenerateCalls[0]!.prompt[0]?.content, "Be warm.");
  assert.equal((await line.sessions())[0]?.messages, 2);

  const options = await withThroughline(line, { model });
  // @ts-expect-error The types demand the options too.
  await assert.rejects(new ToolLoopAgent(options).generate({ prompt: "Hello." }), /name the chat in each call/);
  await assert.rejects(generateText({ ...options, prompt: "Hello." }), /only a ToolLoopAgent/);
});
