/** Something that Claude Code has told its model, and that stays in force. */
export type ThroughlineReminder = {
  type: string;
  text: string;
  /** Whether we have repeated it since the last compaction, and Claude Code has not yet. */
  isRepeated?: boolean;
};

declare module "claude-code" {
  interface PluginState {
    throughline: { reminders: ThroughlineReminder[] };
  }
}
