// Lets Throughline compact before opencode would, and gives the model the recovery tools.

import type { Hooks, Plugin, PluginInput, ToolAttachment, ToolDefinition } from "@opencode-ai/plugin";

import { type Attachment, causeOf, Client, type Session, type ToolReply, type ToolSpec } from "../shared/client.ts";
import * as view from "./view.ts";

/** What we keep in a session's metadata. A fork gets a copy, and so names its parent. */
interface Note {
  session: string;
  view?: view.View | undefined;
}

export interface Info {
  parentID?: string;
  metadata?: { throughline?: Note };
}

class Sessions {
  readonly #client: Client;
  readonly #host: PluginInput;
  readonly #notes = new Map<string, Note>();
  /** The sessions whose user knows that our last compaction failed. */
  readonly #warned = new Set<string>();

  constructor(client: Client, host: PluginInput) {
    this.#client = client;
    this.#host = host;
  }

  async archive(id: string): Promise<void> {
    await this.#client.archive(await this.#export(id));
  }

  /** The history goes along, since an undo may have changed it since it was archived. */
  async call(id: string, name: string, args: unknown): Promise<ToolReply> {
    return this.#client.call(await this.#export(id), name, args);
  }

  async recall(id: string, prompt: string): Promise<string | undefined> {
    const session = await this.#export(id);
    const { info, messages } = session.export;
    const wasCompacted = info.metadata?.throughline?.view !== undefined || messages.some(view.isOwnCompaction);
    return wasCompacted ? this.#client.recall(session, prompt) : undefined;
  }

  async viewOf(id: string): Promise<view.View | undefined> {
    const note = this.#notes.get(id) ?? (await this.#info(id)).metadata?.throughline;
    if (note?.session === id) {
      this.#notes.set(id, note);
    } else {
      // A subagent inherits what is archived of its parent, whose turn has not ended.
      const { parentID } = await this.#info(id);
      if (parentID !== undefined) {
        await this.archive(parentID);
      }
      // The archive must learn of a fork's parent before its name is gone.
      await this.archive(id);
      await this.#save({ session: id, view: note?.view });
    }
    return note?.view;
  }

  /** The view for the next request: the last one, or a new one if that is due. */
  async nextView(id: string, turns: view.Turn[], isAutomatic: boolean): Promise<view.View | undefined> {
    const last = await this.viewOf(id);
    const isOutdated = view.isOutdated(turns, last);
    const current = isOutdated ? undefined : last;
    const limit = await this.#limit(turns);
    const tokens = view.tokens(turns, current);
    const isForced = isOutdated || (isAutomatic && view.isFull(tokens, limit));
    const situation = { tokens, window: limit?.context, model: undefined, idle: view.idle(turns) };
    const { reason } = isForced || !isAutomatic ? {} : await this.#client.due(() => this.#export(id), situation);
    if (!isForced && reason === undefined) {
      return current;
    }
    const messages = view.remaining(turns, current).filter((turn) => !view.isOwnCompaction(turn)).map(view.held);
    try {
      // After opencode's own summary, the size says nothing of the room that there is.
      const before = isOutdated ? undefined : tokens;
      const context = { messages, tokens: before, window: limit?.context, allows_gaps: true, reason };
      const { checkpoint, kept, notice, label } = await this.#client.compact(await this.#export(id), context);
      const ids = messages.filter((_, index) => kept.includes(index)).map((message) => message.id);
      const next = { checkpoint, kept: ids, through: view.newestTime(turns), label };
      await this.#save({ session: id, view: next });
      this.#warned.delete(id);
      this.#tell(notice, "info");
      return next;
    } catch (error) {
      if (!this.#warned.has(id)) {
        this.#tell(`Throughline could not compact, so opencode will: ${causeOf(error)}`, "warning");
      }
      this.#warned.add(id);
      return current;
    }
  }

  async #info(id: string): Promise<Info> {
    const { data } = await this.#host.client.session.get({ path: { id }, throwOnError: true });
    return data as Info;
  }

  async #export(id: string): Promise<Session & { export: { info: Info; messages: view.Turn[] } }> {
    const { data: messages } = await this.#host.client.session.messages({ path: { id }, throwOnError: true });
    return { session: id, folder: this.#host.directory, export: { info: await this.#info(id), messages } };
  }

  async #save(note: Note): Promise<void> {
    this.#notes.set(note.session, note);
    const { metadata } = await this.#info(note.session);
    const body: Info & { title?: string } = { metadata: { ...metadata, throughline: note } };
    await this.#host.client.session.update({ path: { id: note.session }, body });
  }

  async #limit(turns: view.Turn[]): Promise<view.Limit | undefined> {
    const prompt = turns.map((turn) => turn.info).findLast((info) => info.role === "user");
    const { data } = await this.#host.client.config.providers();
    const provider = data?.providers.find(({ id }) => id === prompt?.model.providerID);
    return prompt && provider?.models[prompt.model.modelID]?.limit;
  }

  #tell(message: string, variant: "info" | "warning"): void {
    this.#host.client.tui.showToast({ body: { message, variant } }).catch(() => undefined);
  }
}

function fileOf(attachment: Attachment): ToolAttachment {
  if ("url" in attachment) {
    return { type: "file", mime: "image/*", url: attachment.url };
  }
  const { media_type: mime, data, name } = attachment;
  return { type: "file", mime, url: `data:${mime};base64,${data}`, ...(name !== undefined && { filename: name }) };
}

function toolOf({ name, description, parameters }: ToolSpec, sessions: Sessions): ToolDefinition {
  return {
    description,
    // opencode takes JSON Schema in place of zod's types.
    args: parameters.properties as ToolDefinition["args"],
    async execute(args, { sessionID }) {
      const { text, attachments } = await sessions.call(sessionID, name, args);
      return { output: text, attachments: attachments.map(fileOf) };
    },
  };
}

export const Throughline: Plugin = async (host): Promise<Hooks> => {
  const client = new Client("opencode");
  const sessions = new Sessions(client, host);
  const specs = await client.tools();
  /** The sessions whose next messages are for opencode's own summary. */
  const summarizing = new Set<string>();
  /** Each session's pins as they were at its start, since a change would void the provider's cache. */
  const openings = new Map<string, Promise<string | undefined>>();
  let isAutomatic = true;
  let archiving = Promise.resolve();

  return {
    tool: Object.fromEntries(specs.map((spec) => [spec.name, toolOf(spec, sessions)])),

    config(settings) {
      isAutomatic = (settings as { compaction?: { auto?: boolean } }).compaction?.auto !== false;
      return Promise.resolve();
    },

    // Otherwise every argument would be required.
    "tool.definition"({ toolID }, definition) {
      const spec = specs.find(({ name }) => name === toolID);
      Object.assign(definition, spec && { jsonSchema: spec.parameters });
      return Promise.resolve();
    },

    async "chat.message"({ sessionID }, { parts }) {
      const typed = parts.flatMap((part) => (part.type === "text" && !part.synthetic ? [part] : []));
      const prompt = typed.map((part) => part.text).join("\n");
      const last = parts.at(-1);
      const text = prompt && (await sessions.recall(sessionID, prompt).catch(() => undefined));
      if (text && last) {
        // Parts are in the order of their ids.
        parts.push({ id: `${last.id}r`, sessionID, messageID: last.messageID, type: "text", text, synthetic: true });
      }
    },

    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      if (sessionID !== undefined) {
        const opening = openings.get(sessionID) ?? client.opening(host.directory);
        openings.set(sessionID, opening);
        system.push(...[await opening].filter((text) => text !== undefined));
      }
    },

    "experimental.session.compacting"({ sessionID }) {
      summarizing.add(sessionID);
      return Promise.resolve();
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      const id = messages[0]?.info.sessionID;
      if (id === undefined) {
        summarizing.clear();
        return;
      }
      const chosen = summarizing.delete(id) ? sessions.viewOf(id) : sessions.nextView(id, messages, isAutomatic);
      // opencode goes on with this very list, and an error would end its turn.
      messages.splice(0, Infinity, ...view.shown(messages, await chosen.catch(() => undefined)));
    },

    event({ event }) {
      if (event.type === "session.idle") {
        archiving = archiving.then(() => sessions.archive(event.properties.sessionID)).catch(() => undefined);
      }
      return Promise.resolve();
    },

    dispose: () => archiving,
  };
};
