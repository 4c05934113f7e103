// Middleware for the Vercel AI SDK.

import {
  type LanguageModel,
  type LanguageModelMiddleware,
  type Schema,
  type ToolSet,
  dynamicTool,
  gateway,
  isStepCount,
  jsonSchema,
  wrapLanguageModel,
} from "ai";

import { ThroughlineError } from "./errors.js";
import { Exchange } from "./exchange.js";
import type { Throughline } from "./index.js";
import { takeBranch } from "./lookups.js";
import type { Session } from "./session.js";
import { streamed } from "./stream.js";
import type { Settings } from "./types.js";

/** Without `stopWhen` a call has one step, and would end on its first search. */
const STEPS_FOR_SEARCHES = 10;

const NO_SESSION = "name the chat in each call of the agent, as in agent.generate({ messages, options: { session: chatId } })";

export interface AdapterSettings extends Settings {
  /** Whether the model can make a note hold for the rest of its chat. */
  mayPin?: boolean;
}

/** The options of an agent's call: the chat's id, and the user whom it belongs to. */
export interface ChatOptions {
  session: string;
  endUser?: string;
}

interface ModelOptions {
  model: LanguageModel;
  tools?: ToolSet;
  activeTools?: readonly unknown[];
  stopWhen?: unknown;
}

interface AgentCall extends ModelOptions {
  options?: ChatOptions;
}

type ForManyChats<Options> = "callOptionsSchema" extends keyof Options
  ? Options
  : Options & { callOptionsSchema: Schema<ChatOptions> };

/**
 * The options of `generateText` or `streamText`, with the model's prompts compacted and the recovery tools added. Name
 * the session by your chat's id.
 *
 * ```ts
 * const result = streamText(await withThroughline(line.session(chatId), { model, tools, stopWhen, messages }));
 * ```
 */
export function withThroughline<const Options extends ModelOptions>(
  session: Session,
  options: Options,
  settings?: AdapterSettings,
): Promise<Options>;
/**
 * The options of a `ToolLoopAgent` that serves many chats. Each call names its own.
 *
 * ```ts
 * const agent = new ToolLoopAgent(await withThroughline(line, { model, tools }));
 * const result = await agent.generate({ messages, options: { session: chatId, endUser: userId } });
 * ```
 */
export function withThroughline<const Options extends ModelOptions>(
  line: Throughline,
  options: Options,
  settings?: AdapterSettings,
): Promise<ForManyChats<Options>>;
export async function withThroughline(
  archive: Session | Throughline,
  options: ModelOptions,
  settings: AdapterSettings = {},
): Promise<object> {
  return "session" in archive ? forManyChats(archive, options, settings) : forOneChat(archive, options, settings);
}

async function forOneChat(session: Session, options: ModelOptions, settings: AdapterSettings): Promise<ModelOptions> {
  const ours = await recoveryTools(session, settings);
  const hasOwnTools = Object.keys(options.tools ?? {}).length > 0;
  return {
    ...options,
    model: wrapped(options.model, throughlineMiddleware(session, settings)),
    tools: { ...ours, ...options.tools },
    activeTools: options.activeTools && [...options.activeTools, ...Object.keys(ours)],
    stopWhen: options.stopWhen ?? (hasOwnTools ? undefined : isStepCount(STEPS_FOR_SEARCHES)),
  };
}

function forManyChats(
  line: Throughline,
  options: ModelOptions & { prepareCall?: (call: AgentCall) => ModelOptions | PromiseLike<ModelOptions> },
  settings: AdapterSettings,
): object {
  // Only an agent runs `prepareCall`. Anything else would use this model, and archive nothing.
  const problem = "only a ToolLoopAgent can choose a session for each call; pass line.session(chatId) in place of line";
  const model = wrapped(options.model, { transformParams: () => Promise.reject(new ThroughlineError("usage", problem)) });

  async function prepareCall(given: AgentCall): Promise<ModelOptions> {
    const chat = given.options;
    if (chat?.session === undefined) {
      throw new ThroughlineError("usage", NO_SESSION);
    }
    const call = given.model === model ? { ...given, model: options.model } : given;
    const session = line.session(chat.session, { endUser: chat.endUser });
    return forOneChat(session, (await options.prepareCall?.(call)) ?? call, settings);
  }

  return { callOptionsSchema: jsonSchema<ChatOptions>({ type: "object" }), ...options, model, prepareCall };
}

function wrapped(model: LanguageModel, middleware: LanguageModelMiddleware): LanguageModel {
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  return wrapLanguageModel({ model: typeof model === "string" ? provider.languageModel(model) : model, middleware });
}

/** Archives each prompt and compacts it, reports usage, and sends it again after an overflow. Your messages stay whole. */
export function throughlineMiddleware(session: Session, given: AdapterSettings = {}): LanguageModelMiddleware {
  const settings = { ...given };
  delete settings.mayPin;
  return {
    specificationVersion: "v4",
    async wrapGenerate({ model, params }) {
      const exchange = await Exchange.begin(session, settings, model, params);
      for (;;) {
        try {
          const result = await model.doGenerate(exchange.params);
          const content = result.content.map((part) =>
            part.type === "tool-call" ? { ...part, toolCallId: exchange.lookups.add(part.toolCallId, part.toolName) } : part,
          );
          await exchange.end({ content, usage: result.usage });
          return { ...result, content };
        } catch (error) {
          if (!(await exchange.shrink(error))) {
            throw error;
          }
        }
      }
    },
    async wrapStream({ model, params }) {
      return streamed(await Exchange.begin(session, settings, model, params), model);
    },
  };
}

/** The tools by which the model searches its own history. A middleware cannot add tools that run. */
export async function recoveryTools(session: Session, { mayPin = false }: AdapterSettings = {}): Promise<ToolSet> {
  const tools: ToolSet = {};
  for (const { name, description, parameters } of await session.tools({ mayPin })) {
    tools[name] = dynamicTool({
      description,
      inputSchema: jsonSchema(parameters),
      // In strict mode a provider would demand every optional argument.
      strict: false,
      execute: (input, { toolCallId }) => session.tool(name, input, { mayPin, branch: takeBranch(session, toolCallId) }),
    });
  }
  return tools;
}
