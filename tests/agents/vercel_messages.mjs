// Runs one turn of the Vercel AI SDK on a scripted model, and prints its messages in both forms that applications save.
import { convertToModelMessages, jsonSchema, readUIMessageStream, simulateReadableStream, streamText, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";

const usage = { inputTokens: { total: 9 }, outputTokens: { total: 3 } };
const finish = (unified) => ({ type: "finish", finishReason: { unified }, usage });
const call = (toolCallId, parcel) => ({ type: "tool-call", toolCallId, toolName: "track", input: `{"parcel":${parcel}}` });
const words = (kind, delta) => [
  { type: `${kind}-start`, id: kind },
  { type: `${kind}-delta`, id: kind, delta },
  { type: `${kind}-end`, id: kind },
];
const steps = [
  [...words("reasoning", "Both, then."), ...words("text", "Looking."), call("c1", 9), call("c2", 0), finish("tool-calls")],
  [...words("text", "It is in Ghent."), finish("stop")],
];
const model = new MockLanguageModelV4({
  doStream: async () => ({ stream: simulateReadableStream({ chunks: steps.shift() }) }),
});
const track = tool({
  inputSchema: jsonSchema({ type: "object" }),
  execute: async ({ parcel }) => (parcel ? { at: "Ghent" } : Promise.reject(new Error("no such parcel"))),
});

const question = { id: "m1", role: "user", parts: [{ type: "text", text: "Where is the café's parcel?" }] };
const asked = await convertToModelMessages([question]);
const turn = streamText({ model, messages: asked, tools: { track }, stopWhen: () => false });
let answer;
const stream = turn.toUIMessageStream({ onError: String });
for await (const message of readUIMessageStream({ stream })) answer = message;
console.log(JSON.stringify({ interface: [question, answer], model: [...asked, ...(await turn.responseMessages)] }));
