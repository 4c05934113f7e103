// Middleware for the Vercel AI SDK.

import {
  type LanguageModel,
  type LanguageModelMiddleware,
  type ToolSet,
  dynamicTool,
  gateway,
  isStepCount,
  jsonSchema,
  wrapLanguageModel,
} from "ai";

import { Exchange } from "./exchange.js";
import type { Session } from "./session.js";
import { streamed } from "./stream.js";
import type { Settings } from "./types.js";

/** Without `stopWhen` a call has one step, and would end on its first search. */
const STEPS_FOR_SEARCHES = 10;

interface ModelOptions {
  model: LanguageModel;
  tools?: ToolSet;
  activeTools?: readonly unknown[];
  stopWhen?: unknown;
}

/**
 * The options of `generateText`, `streamText` or an agent, with the model's prompts compacted and the recovery tools
 * added. Name the session by your chat's id.
 *
 * ```ts
 * const result = streamText(await withThroughline(line.session(chatId), { model, tools, stopWhen, messages }));
 * ```
 */
export async function withThroughline<const Options extends ModelOptions>(
  session: Session,
  options: Options,
  settings: Settings = {},
): Promise<Options> {
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  const model = typeof options.model === "string" ? provider.languageModel(options.model) : options.model;
  const ours = await recoveryTools(session);
  const hasOwnTools = Object.keys(options.tools ?? {}).length > 0;
  return {
    ...options,
    model: wrapLanguageModel({ model, middleware: throughlineMiddleware(session, settings) }),
    tools: { ...ours, ...options.tools },
    activeTools: options.activeTools && [...options.activeTools, ...Object.keys(ours)],
    stopWhen: options.stopWhen ?? (hasOwnTools ? undefined : isStepCount(STEPS_FOR_SEARCHES)),
  };
}

/** Archives each prompt and compacts it, reports usage, and sends it again after an overflow. Your messages stay whole. */
export function throughlineMiddleware(session: Session, settings: Settings = {}): LanguageModelMiddleware {
  const chat = session.withFormat("openai-chat");
  return {
    specificationVersion: "v4",
    async wrapGenerate({ model, params }) {
      const exchange = await Exchange.begin(chat, settings, model, params);
      for (;;) {
        try {
          const result = await model.doGenerate(exchange.params);
          await exchange.end(result);
          return result;
        } catch (error) {
          if (!(await exchange.shrink(error))) {
            throw error;
          }
        }
      }
    },
    async wrapStream({ model, params }) {
      return streamed(await Exchange.begin(chat, settings, model, params), model);
    },
  };
}

/** The tools by which the model searches this session, and no other. A middleware cannot add tools that run. */
export async function recoveryTools(session: Session): Promise<ToolSet> {
  const tools: ToolSet = {};
  for (const { name, description, parameters } of await session.tools()) {
    const execute = (input: unknown): Promise<string> => session.tool(name, input);
    // In strict mode a provider would demand every optional argument.
    tools[name] = dynamicTool({ description, inputSchema: jsonSchema(parameters), strict: false, execute });
  }
  return tools;
}
