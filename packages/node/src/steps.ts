// A lookup is never the answer, and no step of the application's: its conditions and its `prepareStep` do not see one.

import { PIN, READ, SEARCH } from "./adapter.js";

/** After so many steps in a row that only look something up, the model must go on without the tools. */
const MAX_LOOKUP_STEPS = 8;

export interface Step {
  toolCalls: readonly { toolName: string }[];
}

export type StopCondition = (run: { steps: Step[] }) => boolean | PromiseLike<boolean>;

export function ownSteps(steps: Step[]): Step[] {
  return steps.filter((step) => !isLookup(step));
}

export function mayLookUp(steps: Step[]): boolean {
  return lastLookups(steps) < MAX_LOOKUP_STEPS;
}

export function goingOnAfterLookups(stopWhen: StopCondition | StopCondition[]): StopCondition {
  return async ({ steps }) => {
    const lookups = lastLookups(steps);
    if (lookups > 0) {
      // It calls tools that it no longer has.
      return lookups > MAX_LOOKUP_STEPS + 1;
    }
    const verdicts = await Promise.all([stopWhen].flat().map(async (condition) => condition({ steps: ownSteps(steps) })));
    return verdicts.includes(true);
  };
}

function lastLookups(steps: Step[]): number {
  return steps.length - 1 - steps.findLastIndex((step) => !isLookup(step));
}

function isLookup({ toolCalls }: Step): boolean {
  return toolCalls.length > 0 && toolCalls.every(({ toolName }) => [SEARCH, READ, PIN].includes(toolName));
}
