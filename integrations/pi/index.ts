// Lets Throughline compact in pi's place, gives the model the recovery tools, and the user /throughline.

import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";

import { type Attachment, causeOf, Client, type Compaction, type HeldMessage, type Session, type Situation } from "../shared/client.ts";
import { Notes } from "./notes.ts";

const NAME = "throughline";
/** How the folder starts into which `throughline run` writes this extension. */
const OF_ONE_RUN = "throughline-run-";
/** What pi leaves free of the window, unless its settings say otherwise. */
const USUAL_RESERVE = 16_384;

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

interface Occasion {
  reason?: string;
  focus?: string | undefined;
  waited?: number;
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

function situationOf(pi: ExtensionAPI, context: ExtensionContext): Situation {
  const { tokens, contextWindow: window } = context.getContextUsage() ?? {};
  const { compaction } = pi.getSettings();
  const { provider = "", id } = context.model ?? {};
  const reserve = compaction?.modelOverrides?.[`${provider}/${id ?? ""}`]?.reserveTokens ?? compaction?.reserveTokens;
  const limit = window && Math.max(0, window - (reserve ?? USUAL_RESERVE));
  return { tokens: tokens ?? 0, window, limit, model: id, idle: 0 };
}

export default async function throughline(pi: ExtensionAPI): Promise<void> {
  // pi refuses a tool that two extensions have, so an installed copy gives way.
  if (process.argv.some((word) => word.includes(OF_ONE_RUN)) && !import.meta.url.includes(OF_ONE_RUN)) {
    return;
  }
  const client = new Client("pi");
  const notes = new Notes(pi, client);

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

  pi.registerEntryRenderer<Pick<Compaction, "notice">>(NAME, (entry) => new Text(entry.data?.notice ?? "", 1, 0));

  pi.on("session_start", (_event, context) => {
    context.ui.setStatus(NAME, "Throughline");
  });

  pi.on("before_agent_start", async (_event, context) => {
    const isNew = !context.sessionManager.getBranch().some((entry) => entry.type === "message");
    const content = isNew ? await client.opening(context.cwd) : undefined;
    return content === undefined ? undefined : { message: { customType: NAME, content, display: false } };
  });

  pi.registerCommand(NAME, {
    description: "Show what the last compaction kept; or search WORDS, restore N, pin TEXT, stats",
    async handler(line, context) {
      try {
        const { text, context: content } = await client.command(sessionOf(context), line);
        context.ui.notify(text, "info");
        if (content !== undefined) {
          pi.sendMessage({ customType: NAME, content, display: false });
        }
      } catch (error) {
        context.ui.notify(causeOf(error), "error");
      }
    },
  });

  async function compact(context: ExtensionContext, tokens: number, why: Occasion) {
    notes.reset();
    const messages = latestMessages(context.sessionManager.getBranch()).map(held);
    const now = { messages, tokens, window: context.model?.contextWindow, allows_gaps: false, reason: why.reason };
    const { checkpoint, kept, notice, label } = await client.compact(sessionOf(context), now, why.focus, why.waited);
    context.ui.setStatus(NAME, label);
    return { summary: checkpoint, firstKept: messages.find((_, index) => kept.includes(index))?.id, notice };
  }

  pi.on("turn_end", async (event, context) => {
    if (pi.getSettings().compaction?.enabled === false) {
      return undefined;
    }
    const session = sessionOf(context);
    const situation = situationOf(pi, context);
    // Without a screen, pi ends after its last step.
    const goesOn = event.outcome === "completed" && (context.hasUI || event.toolResults.length > 0);
    const request = goesOn ? notes.lastRequest : undefined;
    const { reason, question } = await client.due(() => Promise.resolve(session), situation, request);
    if (question) {
      notes.start(context, session, question);
    }
    if (reason === undefined) {
      return undefined;
    }
    // If this fails, pi's own limit is still ahead.
    const done = await compact(context, situation.tokens, { reason }).catch(() => undefined);
    return (
      done && {
        entries: [
          ...event.entries,
          { type: "compaction", summary: done.summary, firstKeptEntryId: done.firstKept ?? null },
          { type: "custom", customType: NAME, data: { notice: done.notice } },
        ],
      }
    );
  });

  let notice: string | undefined;

  pi.on("session_before_compact", async (event, context) => {
    const { preparation: { tokensBefore }, customInstructions: focus, signal } = event;
    const isManual = event.reason === "manual";
    const waited = isManual ? await notes.wait(context, sessionOf(context), situationOf(pi, context), signal, focus) : 0;
    if (signal.aborted) {
      return { cancel: true };
    }
    try {
      const done = await compact(context, tokensBefore, { focus, waited });
      notice = done.notice;
      // An id that no entry has keeps none.
      return { compaction: { summary: done.summary, firstKeptEntryId: done.firstKept ?? "", tokensBefore } };
    } catch (error) {
      context.ui.notify(`Throughline could not compact, so pi does: ${causeOf(error)}`, "warning");
      return undefined;
    }
  });

  // pi draws its screen anew after a compaction, so only an entry that follows it stays in sight.
  pi.on("session_compact", ({ fromExtension }) => {
    if (fromExtension && notice !== undefined) {
      pi.appendEntry(NAME, { notice });
    }
    notice = undefined;
  });
}
