// An agent on the real AI SDK. It reads a plan of ../scenario.py, and prints each conversation's answers and history.
// It is also type-checked against the installed package, as a user's program would be.

import { json } from "node:stream/consumers";

import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { type ModelMessage, ToolLoopAgent, generateText, isStepCount, streamText, tool } from "ai";
import { type Settings, Throughline } from "throughline-ai";
import { withThroughline } from "throughline-ai/ai-sdk";
import { z } from "zod";

interface Plan {
  url: string;
  api: "anthropic" | "chat" | "responses";
  stream: boolean;
  home: string;
  program: string;
  conversations: Record<string, string[]>;
  settings: Settings;
  reports: string[];
}

const plan = (await json(process.stdin)) as Plan;
const line = new Throughline({ home: plan.home, program: plan.program });
const provider = { baseURL: `${plan.url}/v1`, apiKey: "none" };
const model =
  plan.api === "anthropic" ? createAnthropic(provider)("scripted") : createOpenAI(provider)[plan.api]("scripted");
const tools = {
  read_report: tool({
    description: "Reads a report.",
    inputSchema: z.object({ number: z.number() }),
    execute: ({ number }) => plan.reports[number],
  }),
};
// With a stored response, the SDK would send references in place of the history.
const providerOptions = { openai: { store: false, forceReasoning: plan.api === "responses" } };
const common = { model, tools, providerOptions, instructions: "Be brief.", stopWhen: isStepCount(100), maxRetries: 0 };

async function answer(chatId: string, messages: ModelMessage[]): Promise<string> {
  const session = line.session(chatId);
  if (plan.stream) {
    const result = streamText(await withThroughline(session, { ...common, messages }, plan.settings));
    let text = "";
    for await (const piece of result.textStream) {
      text += piece;
    }
    messages.push(...(await result.responseMessages));
    return text;
  }
  const options = await withThroughline(session, common, plan.settings);
  const result =
    plan.api === "chat"
      ? await new ToolLoopAgent(options).generate({ messages })
      : await generateText({ ...options, messages });
  messages.push(...result.responseMessages);
  return result.text;
}

async function talk([chatId, prompts]: [string, string[]]): Promise<object> {
  const messages: ModelMessage[] = [];
  const answers: string[] = [];
  for (const prompt of prompts) {
    messages.push({ role: "user", content: prompt });
    answers.push(await answer(chatId, messages));
  }
  return { answers, history: JSON.stringify(messages) };
}

console.log(JSON.stringify(await Promise.all(Object.entries(plan.conversations).map(talk))));
await line.close();
