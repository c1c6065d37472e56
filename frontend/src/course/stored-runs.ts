// Finds the precomputed run that answers a request, on a site that has no model.

import type { RunRequest } from "../host.ts";
import type { RunScene } from "../payload.ts";

/** The default of every run option is null, false, or an empty string or array. */
function isDefaultOption(value: unknown): boolean {
  return value !== 0 && (!value || (Array.isArray(value) && value.length === 0));
}

export function findStoredRun(
  runs: readonly RunScene[],
  current: RunScene,
  { changes, model = current.view.model }: RunRequest,
): RunScene | undefined {
  const expected: Record<string, unknown> = { ...current.options, ...changes };
  const isMatch = ([name, value]: [string, unknown]) =>
    changes === null
      ? isDefaultOption(value)
      : JSON.stringify(value) === JSON.stringify(expected[name]);
  return runs.find((run) => run.view.model === model && Object.entries(run.options).every(isMatch));
}
