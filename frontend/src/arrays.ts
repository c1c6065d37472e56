export const createRange = (start: number, stop: number) =>
  Array.from({ length: stop - start }, (_, i) => start + i);

export const toggleItem = <Item>(items: readonly Item[], item: Item) =>
  items.includes(item) ? items.filter((other) => other !== item) : [...items, item];

/** Return `value`, which the payload guarantees. `name` identifies it in the error message. */
export function requireValue<Value>(value: Value | null | undefined, name: string): Value {
  if (value === null || value === undefined) throw new Error(`The payload has no ${name}.`);
  return value;
}
