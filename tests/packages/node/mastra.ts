// An agent on the real Mastra, with its default memory. It reads a plan of ../test_proxy.py, and prints its last answer.

import { json } from "node:stream/consumers";

import { Agent } from "@mastra/core/agent";
import { InMemoryStore } from "@mastra/core/storage";
import { createTool } from "@mastra/core/tools";
import { Memory } from "@mastra/memory";
import { z } from "zod";

interface Plan {
  url: string;
  headers: Record<string, string>;
  prompts: string[];
  reports: string[];
}

const plan = (await json(process.stdin)) as Plan;
const readReport = createTool({
  id: "read_report",
  description: "Reads a report.",
  inputSchema: z.object({ number: z.number() }),
  execute: async ({ number }) => plan.reports[number],
});
const agent = new Agent({
  id: "surveyor",
  name: "Surveyor",
  instructions: "Be brief.",
  model: { id: "local/scripted", url: `${plan.url}/v1`, apiKey: "none", headers: plan.headers },
  tools: { read_report: readReport },
  memory: new Memory({ storage: new InMemoryStore() }),
});

let answer = "";
for (const prompt of plan.prompts) {
  answer = (await agent.generate(prompt, { memory: { thread: "chat-1", resource: "ann" } })).text;
}
console.log(answer);
