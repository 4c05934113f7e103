// /throughline and the label in opencode's terminal screen. `tui.json` names this module.

import type { TuiPluginApi, TuiPluginModule } from "@opencode-ai/plugin/tui";
import { createElement, insert, setProp } from "@opentui/solid";

import { causeOf, Client } from "../shared/client.ts";
import type { Info } from "./index.ts";

const client = new Client("opencode");

async function answer(api: TuiPluginApi, sessionID: string, line: string): Promise<string> {
  const { data: info } = await api.client.session.get({ sessionID }, { throwOnError: true });
  const { data: messages } = await api.client.session.messages({ sessionID }, { throwOnError: true });
  const session = { session: sessionID, folder: info.directory, export: { info, messages } };
  const { text, context } = await client.command(session, line);
  if (context !== undefined) {
    // Without these, the session would go on with the default agent and model.
    const prompt = messages.map((message) => message.info).findLast((message) => message.role === "user");
    const parts = [{ type: "text" as const, text: context, synthetic: true }];
    const same = prompt && { agent: prompt.agent, model: prompt.model };
    await api.client.session.prompt({ sessionID, noReply: true, parts, ...same }, { throwOnError: true });
  }
  return text;
}

/** A command takes no arguments here, so the dialog that shows an answer also asks for the next. */
async function converse(api: TuiPluginApi, line: string): Promise<void> {
  const { current } = api.route;
  const id = "params" in current ? current.params?.sessionID : undefined;
  const message = typeof id === "string" ? await answer(api, id, line).catch(causeOf) : "No session is open.";
  const prompt = (): unknown =>
    api.ui.DialogPrompt({
      title: `Throughline\n\n${message}`,
      placeholder: "search WORDS | restore N | pin TEXT | stats",
      onConfirm: (next) => void converse(api, next),
    });
  api.ui.dialog.replace(prompt);
  api.ui.dialog.setSize("xlarge");
}

function label(api: TuiPluginApi, id: string): object {
  const element = createElement("text");
  setProp(element, "fg", api.theme.current.textMuted);
  insert(element, () => (api.state.session.get(id) as Info | undefined)?.metadata?.throughline?.view?.label ?? "Throughline");
  return element;
}

export default {
  id: "throughline",
  tui(api) {
    const command = {
      name: "throughline.show",
      title: "Throughline: what the last compaction kept",
      namespace: "palette",
      slashName: "throughline",
      run: () => converse(api, ""),
    };
    (api.keymap as { registerLayer: (layer: object) => void }).registerLayer({ commands: [command] });
    api.slots.register({ slots: { session_prompt_right: (_: unknown, { session_id }: { session_id: string }) => label(api, session_id) } });
    return Promise.resolve();
  },
} satisfies TuiPluginModule;
