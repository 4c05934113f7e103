// One chat on the AI SDK with a scripted model.

import assert from "node:assert/strict";

import { type ModelMessage, type PrepareStepFunction, type ToolSet, type UserContent, generateText } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import type { Session } from "throughline-ai";
import { type AdapterSettings, withThroughline } from "throughline-ai/ai-sdk";

import { type Reply, reply, report } from "./support.ts";

export const CODE = "XK-4471";
export const SECRET = `Always open the heron locker with the code ${CODE}.`;
export const QUESTION = "Which code opens the heron locker?";

export const text = (words: string): Reply => reply({ type: "text", text: words });
/** As with some providers, every call has the same id. */
export const call = (toolName: string, input: object): Reply =>
  reply({ type: "tool-call", toolCallId: "call_0", toolName, input: JSON.stringify(input) });
export const search = (): Reply => call("history_search", { query: "heron locker code" });

export class Chat {
  messages: ModelMessage[] = [];
  /** More options of each call. */
  options: { prepareStep?: PrepareStepFunction<ToolSet>; tools?: ToolSet } = {};
  readonly script: Reply[] = [];
  readonly model = new MockLanguageModelV4({ doGenerate: async () => this.script.shift() ?? text("Done.") });
  readonly session: Session;
  readonly settings: AdapterSettings;

  constructor(session: Session, settings: AdapterSettings = {}) {
    this.session = session;
    this.settings = { window: 4_000, ...settings };
  }

  async say(prompt: UserContent, ...replies: Reply[]): Promise<string> {
    const start = this.model.doGenerateCalls.length;
    this.script.push(...replies);
    this.messages.push({ role: "user", content: prompt });
    const given = { ...this.options, model: this.model, messages: this.messages };
    const options = await withThroughline(this.session, given, this.settings);
    this.messages.push(...(await generateText(options)).responseMessages);
    return JSON.stringify(this.model.doGenerateCalls.slice(start));
  }

  async talkUntilCompacted(): Promise<string> {
    let sent = "";
    for (let turn = 0; turn < 16; turn++) {
      sent += await this.say(report(this.messages.length + 2), text(`Report ${this.messages.length} is filed.`));
    }
    assert.match(sent, /<history-checkpoint>/);
    return sent;
  }

  /** Whether the model gets the secret by a prompt, a search, a read, and the checkpoints that follow. */
  async reaches(reference: number): Promise<boolean[]> {
    const sent = [
      await this.say(QUESTION),
      await this.say("Search.", search()),
      await this.say("Read.", call("history_read", { reference })),
      await this.talkUntilCompacted(),
    ];
    assert.match(sent[1]!, /matches/);
    return sent.map((requests) => requests.includes(CODE));
  }
}
