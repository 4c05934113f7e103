// Middleware for the Vercel AI SDK.

import { AsyncLocalStorage } from "node:async_hooks";

import {
  type LanguageModel,
  type LanguageModelMiddleware,
  type ModelMessage,
  type Schema,
  type ToolSet,
  gateway,
  jsonSchema,
  wrapLanguageModel,
} from "ai";

import { Adapter, type AdapterSettings } from "./adapter.js";
import { ThroughlineError } from "./errors.js";
import { Exchange } from "./exchange.js";
import type { Throughline } from "./index.js";
import { Lookups, toolsOf } from "./lookups.js";
import type { Session } from "./session.js";
import { type Step, type StopCondition, goingOnAfterLookups, mayLookUp, ownSteps } from "./steps.js";
import { streamed } from "./stream.js";
import { hasSlid } from "./window.js";

export type { AdapterSettings } from "./adapter.js";

/** How many steps the SDK takes without `stopWhen`. */
const DEFAULT_STEPS = { call: 1, agent: 20 };

const NO_SESSION = "name the chat in each call of the agent, as in agent.generate({ messages, options: { session: chatId } })";

/** The tool that is running, and the session whose model called it. */
const runningTool = new AsyncLocalStorage<{ session: string; call: string }>();

/** For an agent that serves many chats, these can be read from a call's options of your own. */
export interface AgentSettings extends Omit<AdapterSettings, "keepInView"> {
  session?: (options: never) => string;
  endUser?: (options: never) => string;
  keepInView?: AdapterSettings["keepInView"] | ((options: never) => AdapterSettings["keepInView"]);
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

interface StepInput {
  model: LanguageModel;
  steps: Step[];
  stepNumber: number;
  messages: ModelMessage[];
  initialMessages: ModelMessage[];
  responseMessages: ModelMessage[];
}

type StepOptions = Partial<Pick<ModelOptions, "model" | "activeTools"> & Pick<StepInput, "messages">> | undefined;

/** The options as we read them. Their own types are the application's. */
interface Call extends ModelOptions {
  options?: Partial<ChatOptions>;
  prepareStep?: (step: StepInput) => StepOptions | PromiseLike<StepOptions>;
  prepareCall?: (call: Call) => Call | PromiseLike<Call>;
}

type ForManyChats<Options> = "callOptionsSchema" extends keyof Options
  ? Options
  : Options & { callOptionsSchema: Schema<ChatOptions> };

/**
 * The options of `generateText` or `streamText`, with the model's prompts compacted and the recovery tools added. Name
 * the session by your chat's id. A last reply that holds a call, a file or a provider's own tool is archived by the
 * session's next call.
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
  settings?: AgentSettings,
): Promise<ForManyChats<Options>>;
export async function withThroughline(
  archive: Session | Throughline,
  options: ModelOptions,
  settings: AgentSettings = {},
): Promise<object> {
  if ("session" in archive) {
    return forManyChats(archive, options, settings);
  }
  const own: Call = options;
  const ours = forOneChat(archive, own, settings as AdapterSettings);

  // Only an agent runs `prepareCall`. It has its own default for `stopWhen`, and may choose another model or other tools.
  async function prepareCall(given: Call): Promise<Call> {
    const replaced = Object.entries(given).map(([key, value]) => {
      const isOurs = value === ours[key as keyof Call];
      return [key, isOurs ? own[key as keyof Call] : value];
    });
    const call = Object.fromEntries(replaced) as Call;
    call.stopWhen ??= afterSteps(DEFAULT_STEPS.agent);
    return forOneChat(archive as Session, (await own.prepareCall?.(call)) ?? call, settings as AdapterSettings);
  }

  return { ...ours, prepareCall };
}

function forOneChat(given: Session, call: Call, own: AdapterSettings): Call {
  // An agent that works as a tool has a history of its own, and so a session of its own.
  const outer = runningTool.getStore();
  const session = outer?.session === given.id ? given.with({}, `${given.id}/@${outer.call}`) : given;
  const settings = { ...own, readOnlyTools: [...(own.readOnlyTools ?? []), ...readOnlyAmong(call.tools ?? {})] };
  const adapter = new Adapter(session, settings);
  const model = wrapped(call.model, middlewareOf(session, adapter));

  async function prepareStep(input: StepInput): Promise<StepOptions> {
    const steps = ownSteps(input.steps);
    const isOurs = input.model === model;
    const step = await call.prepareStep?.({ ...input, model: isOurs ? call.model : input.model, steps, stepNumber: steps.length });
    const held = [...input.initialMessages, ...input.responseMessages];
    const slidingWindow = settings.slidingWindow || (await hasSlid(adapter, held, step?.messages ?? input.messages));
    const middleware = middlewareOf(session, new Adapter(session, { ...settings, slidingWindow }));
    const active = step?.activeTools ?? call.activeTools;
    return {
      ...step,
      // A model that is not ours has ours inside it.
      model: isOurs || step?.model ? wrapped(step?.model ?? call.model, middleware) : undefined,
      activeTools: mayLookUp(input.steps)
        ? active && [...active, ...adapter.toolNames]
        : (active ?? Object.keys(call.tools ?? {})),
    };
  }

  return {
    ...call,
    model,
    tools: { ...toolsOf(session, adapter), ...withKnownCaller(call.tools ?? {}, given.id) },
    activeTools: call.activeTools && [...call.activeTools, ...adapter.toolNames],
    stopWhen: goingOnAfterLookups((call.stopWhen ?? afterSteps(DEFAULT_STEPS.call)) as StopCondition),
    prepareStep,
  };
}

function forManyChats(line: Throughline, own: Call, settings: AgentSettings): object {
  // Only an agent runs `prepareCall`. Anything else would use this model, and archive nothing.
  const problem = "only a ToolLoopAgent can choose a session for each call; pass line.session(chatId) in place of line";
  const model = wrapped(own.model, { transformParams: () => Promise.reject(new ThroughlineError("usage", problem)) });

  async function prepareCall(given: Call): Promise<Call> {
    const { session: sessionOf, endUser: endUserOf, keepInView, ...rest } = settings;
    const options = given.options as never;
    const id = sessionOf ? sessionOf(options) : given.options?.session;
    const endUser = endUserOf ? endUserOf(options) : given.options?.endUser;
    if (id === undefined) {
      throw new ThroughlineError("usage", NO_SESSION);
    }
    // Without a name, this would be an archive that others share.
    if (endUserOf && typeof endUser !== "string") {
      throw new ThroughlineError("usage", `the endUser function must return a string, not ${JSON.stringify(endUser)}`);
    }
    const call = given.model === model ? { ...given, model: own.model } : given;
    const documents = typeof keepInView === "function" ? keepInView(options) : keepInView;
    return forOneChat(line.session(id, { endUser }), (await own.prepareCall?.(call)) ?? call, { ...rest, keepInView: documents });
  }

  return { callOptionsSchema: jsonSchema<ChatOptions>({ type: "object" }), ...own, model, prepareCall };
}

function afterSteps(count: number): StopCondition {
  return ({ steps }) => steps.length >= count;
}

/** The SDK's MCP client puts a tool's annotations into its metadata. */
function readOnlyAmong(tools: ToolSet): string[] {
  const hints = (name: string) => tools[name]?.metadata?.annotations as { readOnlyHint?: unknown } | undefined;
  return Object.keys(tools).filter((name) => hints(name)?.readOnlyHint === true);
}

function withKnownCaller(tools: ToolSet, session: string): ToolSet {
  const entries = Object.entries(tools).map(([name, tool]) => {
    const own = tool.execute?.bind(tool) as ((input: unknown, options: { toolCallId: string }) => unknown) | undefined;
    const execute: typeof own = (input, options) =>
      runningTool.run({ session, call: `${name}.${options.toolCallId}` }, () => own?.(input, options));
    return [name, own ? { ...tool, execute } : tool];
  });
  return Object.fromEntries(entries) as ToolSet;
}

function wrapped(model: LanguageModel, middleware: LanguageModelMiddleware): LanguageModel {
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  return wrapLanguageModel({ model: typeof model === "string" ? provider.languageModel(model) : model, middleware });
}

/** Archives each prompt and compacts it, reports usage, and sends it again after an overflow. Your messages stay whole. */
export function throughlineMiddleware(session: Session, settings: AdapterSettings = {}): LanguageModelMiddleware {
  return middlewareOf(session, new Adapter(session, settings));
}

/**
 * The tools by which the model searches its own history. A middleware cannot add tools that run.
 *
 * Give this and `throughlineMiddleware` the same session object, and leave steps for lookups in your `stopWhen`.
 */
export async function recoveryTools(session: Session, settings: AdapterSettings = {}): Promise<ToolSet> {
  return toolsOf(session, new Adapter(session, settings));
}

function middlewareOf(session: Session, adapter: Adapter): LanguageModelMiddleware {
  return {
    specificationVersion: "v4",
    async wrapGenerate({ model, params }) {
      const exchange = await new Exchange(new Lookups(session), adapter, model, params).begin();
      for (;;) {
        try {
          const result = await model.doGenerate(exchange.params);
          const content = result.content.map((part) => (part.type === "tool-call" ? exchange.lookups.marked(part) : part));
          await exchange.end({ content, usage: result.usage });
          return { ...result, content };
        } catch (error) {
          if (!(await exchange.mend(error))) {
            throw error;
          }
        }
      }
    },
    async wrapStream({ model, params }) {
      return streamed(await new Exchange(new Lookups(session), adapter, model, params).begin(), model);
    },
  };
}
