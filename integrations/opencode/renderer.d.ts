// What we use of the renderer, which opencode provides when it runs.
declare module "@opentui/solid" {
  export function createElement(tag: string): object;
  export function insert(parent: object, text: () => string): void;
  export function setProp(element: object, name: string, value: unknown): void;
}
