// /throughline and the label in opencode's terminal screen. `tui.json` names this module.

import type { TuiPluginApi, TuiPluginModule } from "@opencode-ai/plugin/tui";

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

/** What we use of the renderer, which opencode provides when it runs. */
interface Renderer {
  createElement: (tag: string) => object;
  insert: (parent: object, text: () => string) => void;
  setProp: (element: object, name: string, value: unknown) => void;
}

async function showLabel(api: TuiPluginApi): Promise<void> {
  const { createElement, insert, setProp } = (await import("@opentui/solid" as string)) as Renderer;
  function label(_: unknown, { session_id: id }: { session_id: string }): object {
    const element = createElement("text");
    setProp(element, "fg", api.theme.current.textMuted);
    insert(element, () => (api.state.session.get(id) as Info | undefined)?.metadata?.throughline?.view?.label ?? "Throughline");
    return element;
  }
  api.slots.register({ slots: { session_prompt_right: label } });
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
    return showLabel(api).catch(() => undefined);
  },
} satisfies TuiPluginModule;
