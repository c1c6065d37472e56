// Number formats. A null value, which the trace did not record, is displayed as a dash.

const MIN_FIXED_POINT_VALUE = 1e-4;
const MISSING = "–";

export const typesetMinus = (text: string) => text.replace(/^-/, "−");

export const formatFixed = (value: number | null) =>
  value === null ? MISSING : typesetMinus(value.toFixed(2));

/**
 * Format with at least `digits` significant digits and `digits` decimals. Only an exact zero gives
 * "0". Python's `format_number` is tested against the same cases.
 */
export function formatNumber(value: number | null, digits = 2): string {
  if (value === null) return MISSING;
  if (value === 0) return "0";
  const scientific = value.toExponential(digits - 1);
  if (Math.abs(value) < MIN_FIXED_POINT_VALUE) return typesetMinus(scientific);
  const exponent = Number(scientific.split("e")[1]);
  return typesetMinus(value.toFixed(Math.max(digits, digits - 1 - exponent)));
}

/** Format with enough digits to check a loss against its probability. */
export const formatPrecise = (value: number | null) => formatNumber(value, 3);

export const formatPercent = (value: number | null) =>
  value === null ? MISSING : `${(value * 100).toFixed(0)}%`;

/** Format a probability as a percentage that reads 0% or 100% only if it is exactly that. */
export function formatProbability(value: number): string {
  if (value > 0 && value < 0.01) return `${formatNumber(value * 100, 1)}%`;
  if (value > 0.99 && value < 1) return `${Math.floor(value * 1000) / 10}%`;
  return formatPercent(value);
}

/** Format `share` and its complement as percentages that add up to exactly 100%. */
export function formatComplements(share: number): [string, string] {
  const smaller = formatProbability(Math.min(share, 1 - share));
  const decimals = smaller.match(/\.(\d+)%/)?.[1]?.length ?? 0;
  const remainder = `${(100 - Number.parseFloat(smaller)).toFixed(decimals)}%`;
  const larger = smaller.includes("e") ? "≈100%" : remainder;
  return share <= 0.5 ? [smaller, larger] : [larger, smaller];
}

export const formatCount = (value: number | null) => value?.toLocaleString("en") ?? MISSING;

export const formatMapName = (name: string) => name.replaceAll("_", " ");
