/** Whether a path or URL is within. `undefined` if servers could differ on that. */
export type Within = boolean | undefined;

/** An empty list cannot be read for certain either: a server may take it to mean everything. */
export function allWithin(values: readonly string[], isWithin: (value: string) => Within): Within {
  const answers = values.map(isWithin);
  return answers.length === 0 || answers.includes(undefined) ? undefined : !answers.includes(false);
}
