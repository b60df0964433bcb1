/** The items of all the lists, each once and in order. */
export function united<T extends string>(lists: (readonly T[] | undefined)[]): T[] {
  return [...new Set(lists.flatMap((list) => list ?? []))].sort();
}
