// What the client takes and gives. docs/reference/rpc.md describes each field, in snake case.

export type Format = "openai-chat" | "anthropic" | "responses" | "gemini";

/** What a provider's error means. */
export type Failure = "overflow" | "too_large" | "billing" | "retryable" | "other";

/** How to compact. Sizes are in tokens, but `resultCap` is in characters. */
export interface Settings {
  window?: number;
  compactAt?: number | string;
  budget?: number;
  policy?: string;
  trigger?: "rot" | "threshold" | "economy" | "now";
  resultCap?: number;
  recall?: boolean;
  focus?: string;
  reserved?: number;
  keepReasoning?: boolean;
  keepPictures?: number;
  readOnlyTools?: readonly string[];
  showPins?: boolean;
  notes?: boolean;
}

/** Whether to compact, and why. */
export interface Status {
  verdict: "healthy" | "advise" | "compact";
  gate: string | null;
  tokens: number;
  window: number;
  reason: string;
}

/** What `prepare` did. It holds no conversation text. */
export interface Report {
  session: string;
  view: number;
  compacted: boolean;
  policy: string;
  budget: number;
  decision: Status;
  messagesBefore: number;
  messagesAfter: number;
  tokensBefore: number;
  tokensAfter: number;
  archived: number;
  capped: number;
  recalled: number;
  sections: { name: string; tokens: number }[];
  /** The hand-over note or the summary, if one was asked for, with what it cost. Its keys are the RPC's. */
  summary?: Record<string, unknown> | null;
  repairs: { kind: string; reference: number; detail: string }[];
  notes: string[];
  milliseconds: number;
}

/** What to send. A message that was kept whole is the very object that you passed. */
export interface Prepared<History> {
  request: History;
  unchanged: boolean;
  report: Report;
  /** For each message of `request`, the index of yours that it is or was made from. Absent if nothing changed. */
  sources?: (number | null)[];
  /** Whether part of the history is out of view, so that the model needs the recovery tools. */
  leavesOut: boolean;
  note?: NoteRequest;
}

/** A compaction is near. Add `prompt` to the request as a user's message, to get the model's hand-over note. */
export interface NoteRequest {
  id: string;
  prompt: string;
  maxTokens: number;
}

/** What the provider counted. `input` is the whole prompt, cached or not. */
export interface Usage {
  input: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** How a request went. For an overflow, give the figures that the provider named. */
export type Outcome = { usage: Usage } | { overflow: { window?: number; tokens?: number } };

/** What a tool may read: the history of a request, or one that ends on a message. With neither, the current one. */
export interface Branch {
  view?: number;
  leaf?: number;
}

/** How many messages were new, how many the session has, and the number of the history's last. */
export interface Ingested {
  archived: number;
  messages: number;
  leaf: number;
  notes: string[];
}

/** `text` is what a model gets. `hits` are its passages, best first. A `rewound` one is not on the current branch. */
export interface Found {
  text: string;
  hits: { reference: number; origin: string; rewound: boolean; text: string }[];
}

/** A part of one message. `nextOffset` is where the next begins. */
export interface Page {
  reference: number;
  origin: string;
  rewound: boolean;
  text: string;
  offset: number;
  nextOffset: number | null;
  lines: number;
  /** On the first page of a result, the start of the call that it answers. */
  call?: string;
}

/** A fact or rule that stands word for word in every checkpoint. */
export interface Pin {
  id: number;
  scope: string;
  author: string;
  text: string;
}

/** A recovery tool. `parameters` is a JSON Schema. */
export interface Tool {
  name: string;
  description: string;
  parameters: Record<string, unknown>;
}

/** What a model may do with the recovery tools. */
export interface Access {
  mayPin?: boolean;
  earlierChats?: boolean;
}

/** A picture or a document that was read back. `data` is in base64. */
export type Attachment = { url: string } | { media_type: string; data: string; name?: string };

/** What a recovery tool answers. */
export interface ToolReply {
  error?: string;
  matches?: number;
  attachments?: Attachment[];
}

/** An archived session. Times are in seconds since 1970. */
export interface SessionInfo {
  host: string;
  session: string;
  parent: string | null;
  project: string | null;
  messages: number;
  created: number;
  updated: number;
}
