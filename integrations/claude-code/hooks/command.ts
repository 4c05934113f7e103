// `throughline install` writes its own version of this file, with the program's full path and its archive.
export const COMMAND: readonly string[] = ["throughline"];
export const COMPACTS: boolean = true;
