export const NOT_UTF8 = "not UTF-8 text; save it as UTF-8";

/** A file's text, without its byte order mark. */
export function decodeUtf8(bytes: Buffer): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(NOT_UTF8);
  }
}
