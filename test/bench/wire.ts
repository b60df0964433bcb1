import type { Socket } from "node:net";

const LENGTH = /\r\ncontent-length: *(\d+)/i;
const CHUNKED = /\r\ntransfer-encoding: *chunked/i;

/** The body that starts at `from`, and where it ends; nothing while a part is missing. */
function chunkedBody(text: string, from: number): [string, number] | undefined {
  for (let body = "", at = from; ; ) {
    const lineEnd = text.indexOf("\r\n", at);
    if (lineEnd < 0) return undefined;
    const size = Number.parseInt(text.slice(at, lineEnd), 16);
    at = lineEnd + size + 4;
    if (at > text.length) return undefined;
    if (size === 0) return [body, at];
    body += text.slice(lineEnd + 2, at - 2);
  }
}

/** Just enough HTTP/1.1, for requests and replies alike: `node:http` would cost more than what is measured. */
function httpMessages(onMessage: (head: string, body: string) => void): (chunk: string) => void {
  let text = "";
  return (chunk) => {
    text += chunk;
    for (let headEnd; (headEnd = text.indexOf("\r\n\r\n")) >= 0; ) {
      const head = text.slice(0, headEnd);
      const start = headEnd + 4;
      const length = LENGTH.exec(head)?.[1];
      const end = start + Number(length ?? 0);
      if (end > text.length) return;
      const found = !length && CHUNKED.test(head) ? chunkedBody(text, start) : ([text.slice(start, end), end] as const);
      if (!found) return;
      text = text.slice(found[1]);
      onMessage(head, found[0]);
    }
  };
}

export function onHttpMessage(socket: Socket, onMessage: (head: string, body: string) => void): void {
  const feed = httpMessages(onMessage);
  socket.setNoDelay().on("data", (chunk: Buffer) => feed(chunk.toString("latin1")));
}
