// The geometry of the ribbons that run from both distributions, through the switch, to the output.

export type Channel = "generated" | "copied";

/** A horizontal line segment. */
export interface Edge {
  x: number;
  y: number;
  width: number;
}

/** One word's share of one channel. */
export interface Flow {
  channel: Channel;
  /** The word's id, or null for the rest of the channel. */
  id: number | null;
  /** Its probability within the channel. */
  weight: number;
  /** The bottom edge of the element that displays the word, or null if none is visible. */
  origin: Edge | null;
}

export interface Ribbon {
  channel: Channel;
  id: number | null;
  stage: "in" | "out";
  top: Edge;
  bottom: Edge;
}

export interface SwitchBox extends Edge {
  height: number;
  pGen: number;
}

const getCenter = ({ x, width }: Edge) => x + width / 2;

/**
 * Divide the switch among `flows`. A flow's slice is its weight times its channel's share, so a
 * word's slices add up to its final probability, as a fraction of the switch's width.
 *
 * `targets` holds the top edge of each displayed output word. The slices of `chosenId` are adjacent.
 */
export function computeRibbons(
  flows: Flow[],
  box: SwitchBox,
  targets: Map<number, Edge>,
  chosenId: number | null,
): Ribbon[] {
  const getRank = ({ channel, id }: Flow) =>
    id === chosenId ? (channel === "generated" ? 1 : 2) : channel === "generated" ? 0 : 3;
  const getWidth = ({ channel, weight }: Flow) =>
    box.width * weight * (channel === "generated" ? box.pGen : 1 - box.pGen);
  const sorted = flows.toSorted(
    (a, b) => getRank(a) - getRank(b) || (a.origin?.x ?? Infinity) - (b.origin?.x ?? Infinity) || 0,
  );
  const ribbons: Ribbon[] = [];
  const filledWidthById = new Map<number | null, number>();
  let x = box.x;
  for (const flow of sorted) {
    const { channel, id, origin } = flow;
    const width = getWidth(flow);
    if (origin) {
      const originWidth = Math.min(origin.width, flow.weight * box.width);
      const top = { x: getCenter(origin) - originWidth / 2, y: origin.y, width: originWidth };
      ribbons.push({ channel, id, stage: "in", top, bottom: { x, y: box.y, width } });
    }
    const target = id === null ? undefined : targets.get(id);
    if (target) {
      const total = sorted.reduce((sum, other) => sum + (other.id === id ? getWidth(other) : 0), 0);
      const scale = Math.min(1, target.width / total);
      const filled = filledWidthById.get(id) ?? 0;
      const bottom = {
        x: getCenter(target) + (filled - total / 2) * scale,
        y: target.y,
        width: width * scale,
      };
      ribbons.push({ channel, id, stage: "out", top: { x, y: box.y + box.height, width }, bottom });
      filledWidthById.set(id, filled + width);
    }
    x += width;
  }
  return ribbons;
}

export function formatRibbonPath({ top, bottom }: Ribbon): string {
  const middleY = (top.y + bottom.y) / 2;
  const formatCurve = (fromX: number, toX: number, toY: number) =>
    `C${fromX} ${middleY} ${toX} ${middleY} ${toX} ${toY}`;
  const down = formatCurve(top.x, bottom.x, bottom.y);
  const up = formatCurve(bottom.x + bottom.width, top.x + top.width, top.y);
  return `M${top.x} ${top.y}${down}h${bottom.width}${up}z`;
}
