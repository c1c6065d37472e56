// A step's map over the source: its weights, and the shades that draw them.

import { requireValue } from "../arrays.ts";
import type { SourceToken, StepPayload } from "../payload.ts";

const MAX_SHADE_SCALE = 10;

type Source = readonly Pick<SourceToken, "role">[];
type StepMaps = Pick<StepPayload, "maps" | "sparse" | "peaks">;

/** Return the weights of `map`. A sparse map is expanded on first use, and its peak is set. */
export function getMapWeights(source: Source, step: StepMaps, map: string): number[] {
  if (step.maps[map]) return step.maps[map];
  const pairs = requireValue(step.sparse[map], `map ${map}`); // position, thousandths, ...
  const weights = source.map(() => 0);
  for (let i = 0; i < pairs.length; i += 2) weights[pairs[i] ?? 0] = (pairs[i + 1] ?? 0) / 1000;
  const eligible = weights.map((weight, i) => (isPeakEligible(source[i]) ? weight : -1));
  step.maps[map] = weights;
  step.peaks[map] = eligible.indexOf(Math.max(...eligible));
  return weights;
}

const isPeakEligible = (token?: Source[number]) =>
  token?.role !== "sink" && token?.role !== "output";

/** Return the factor that makes the run's largest source weight a full shade, despite a sink. */
export function computeShadeScale(source: Source, steps: readonly StepMaps[], map: string): number {
  if (!source.some(({ role }) => role === "sink")) return 1;
  const peaks = steps.map((step) => getMapWeights(source, step, map)[step.peaks[map] ?? 0] ?? 0);
  return Math.min(MAX_SHADE_SCALE, 1 / Math.max(...peaks));
}

export const computeShades = (source: Source, weights: number[], scale: number) =>
  weights.map((weight, i) => (source[i]?.role === "sink" ? 0 : Math.min(1, weight * scale)));
