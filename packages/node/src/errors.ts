/** Why a call failed. `process` means that the program could not start, ended twice on one call, or did not answer. */
export type ErrorKind =
  | "usage"
  | "input"
  | "not_found"
  | "ambiguous"
  | "cannot_fit"
  | "busy"
  | "version"
  | "storage"
  | "index"
  | "model"
  | "process";

/** A call failed. The message gives the cause and, where there is one, the remedy. */
export class ThroughlineError extends Error {
  override readonly name = "ThroughlineError";
  readonly kind: ErrorKind;

  constructor(kind: ErrorKind, message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}
