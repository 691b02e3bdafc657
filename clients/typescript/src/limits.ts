// Checks on numeric options.

/** Node runs a longer timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Returns the value if it is a whole number from 1 to `most`. */
export function upTo(most: number, name: string, value: number): number {
  if (!Number.isInteger(value) || value < 1 || value > most) {
    throw new RangeError(`${name} must be a whole number from 1 to ${most}`);
  }
  return value;
}
