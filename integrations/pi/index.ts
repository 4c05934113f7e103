// Lets Throughline compact in pi's place, and gives the model the recovery tools.

import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";

import { type Attachment, causeOf, Client, type HeldMessage, type Session } from "../shared/client.ts";

function sessionOf(context: ExtensionContext): Session {
  const { sessionManager, cwd } = context;
  return { session: sessionManager.getSessionId(), folder: cwd, log: sessionManager.getSessionFile() };
}

function held(entry: SessionEntry): HeldMessage {
  const message = entry.type === "message" ? entry.message : undefined;
  const parts = message?.role === "assistant" ? message.content : [];
  return {
    id: entry.id,
    calls: parts.flatMap((part) => (part.type === "toolCall" ? [part.id] : [])),
    results: message?.role === "toolResult" ? [message.toolCallId] : [],
  };
}

/** The messages since the last compaction. Keeping an earlier one would keep that compaction too. */
function latestMessages(branch: SessionEntry[]): SessionEntry[] {
  const start = branch.findLastIndex((entry) => entry.type === "compaction") + 1;
  return branch.slice(start).filter((entry) => entry.type === "message" || entry.type === "custom_message");
}

type Content = { type: "text"; text: string } | { type: "image"; data: string; mimeType: string };

/** pi's results hold no documents, and no pictures by address. */
function contentOf(attachment: Attachment): Content {
  if ("url" in attachment) {
    return { type: "text", text: attachment.url };
  }
  const { media_type: mimeType, data } = attachment;
  return mimeType.startsWith("image/") ? { type: "image", data, mimeType } : { type: "text", text: "[pi shows no PDF]" };
}

export default async function throughline(pi: ExtensionAPI): Promise<void> {
  const client = new Client("pi");

  for (const { name, description, parameters } of await client.tools()) {
    pi.registerTool({
      name,
      label: name,
      description,
      parameters,
      async execute(_id, args, _signal, _onUpdate, context) {
        const { text, attachments } = await client.call(sessionOf(context), name, args);
        return { content: [{ type: "text", text }, ...attachments.map(contentOf)], details: {} };
      },
    });
  }

  pi.on("before_agent_start", async (event, context) => {
    const wasCompacted = context.sessionManager.getBranch().some((entry) => entry.type === "compaction");
    if (!wasCompacted || event.messageType === "custom") {
      return undefined;
    }
    const content = await client.recall(sessionOf(context), event.prompt);
    return content ? { message: { customType: "throughline-recall", content, display: false } } : undefined;
  });

  pi.on("agent_end", (_event, context) => client.archive(sessionOf(context)));

  pi.on("session_before_compact", async (event, context) => {
    const { tokensBefore } = event.preparation;
    const messages = latestMessages(event.branchEntries).map(held);
    const now = { messages, tokens: tokensBefore, window: context.model?.contextWindow, allows_gaps: false };
    try {
      const { checkpoint, kept, notice } = await client.compact(sessionOf(context), now, event.customInstructions);
      // An id that no entry has keeps none.
      const firstKeptEntryId = messages.find((_, index) => kept.includes(index))?.id ?? "";
      context.ui.notify(notice, "info");
      return { compaction: { summary: checkpoint, firstKeptEntryId, tokensBefore } };
    } catch (error) {
      context.ui.notify(`Throughline could not compact, so pi does: ${causeOf(error)}`, "warning");
      return undefined;
    }
  });
}
