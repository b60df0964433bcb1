/** Loads the CEL library on the first call. */
export function loadCel(): typeof import("./condition.ts");
