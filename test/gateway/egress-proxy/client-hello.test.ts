import assert from "node:assert/strict";
import { Duplex } from "node:stream";
import { test } from "node:test";
import { connect } from "node:tls";
import * as fc from "fast-check";
import { cutAt, holds } from "../../support/property.ts";
import { MAX_FIRST_BYTES, classifyFirstBytes } from "../../../gateway/egress-proxy/client-hello.ts";

function realHello(servername: string | undefined, maxVersion: "TLSv1.2" | "TLSv1.3" = "TLSv1.3"): Promise<Buffer> {
  return new Promise((resolve) => {
    const socket = new Duplex({ read() {}, write: (chunk) => resolve(Buffer.from(chunk)) });
    connect({ socket, servername, maxVersion });
  });
}

function vector(width: number, ...parts: Buffer[]): Buffer {
  const [length, body] = [Buffer.alloc(width), Buffer.concat(parts)];
  length.writeUIntBE(body.length, 0, width);
  return Buffer.concat([length, body]);
}

const record = (fragment: Buffer) => Buffer.concat([Buffer.of(22, 3, 1), vector(2, fragment)]);
const names = (...all: string[]) =>
  Buffer.concat([
    Buffer.of(0, 0),
    vector(2, vector(2, ...all.flatMap((name) => [Buffer.of(0), vector(2, Buffer.from(name))]))),
  ]);
const helloWith = (...extensions: Buffer[]) =>
  record(Buffer.concat([Buffer.of(1), vector(3, Buffer.alloc(38), vector(2, ...extensions))]));

test("a real ClientHello gives its name once it is whole, however it is cut into records", async () => {
  const name = fc.option(fc.domain(), { nil: undefined });
  const version = fc.constantFrom("TLSv1.2" as const, "TLSv1.3" as const);
  const property = fc.asyncProperty(
    name,
    version,
    fc.array(fc.nat(400)),
    fc.nat(),
    async (serverName, max, cuts, at) => {
      const fragments = cutAt((await realHello(serverName, max)).subarray(5), cuts).filter(({ length }) => length > 0);
      const bytes = Buffer.concat(fragments.map(record));
      assert.equal(classifyFirstBytes(bytes.subarray(0, at % bytes.length)), undefined);
      assert.deepEqual(classifyFirstBytes(bytes), { kind: "tls", serverName });
      assert.deepEqual(classifyFirstBytes(Buffer.concat([bytes, Buffer.of(20, 3, 3, 0, 1, 1)])), {
        kind: "tls",
        serverName,
      });
    },
  );
  await holds(property, 100);
});

test("whatever the damage, an answer does not depend on where the bytes paused", async () => {
  const whole = helloWith(Buffer.of(0, 43, 0, 1, 7), names("api.example.com"));
  const damage = fc.array(fc.tuple(fc.nat(whole.length - 1), fc.nat(255)), { maxLength: 3 });
  const property = fc.property(damage, fc.uint8Array(), fc.nat(whole.length + 9), (changes, tail, at) => {
    const bytes = Buffer.concat([whole, tail]);
    for (const [index, value] of changes) bytes[index] = value;
    const early = classifyFirstBytes(bytes.subarray(0, at));
    if (early) assert.deepEqual(classifyFirstBytes(bytes), early);
  });
  await holds(property, 3000);
});

test("two names, an endless hello and other protocols are not TLS", () => {
  assert.deepEqual(classifyFirstBytes(helloWith(names("a.example"))), { kind: "tls", serverName: "a.example" });
  for (const bytes of [
    helloWith(names("a.example", "b.example")),
    helloWith(names("a.example"), names("b.example")),
    helloWith(names("a.example"), Buffer.of(0, 21), vector(2, Buffer.alloc(MAX_FIRST_BYTES))),
    record(Buffer.alloc(0)),
    Buffer.from("SSH-2.0-client\r\n"),
  ])
    assert.deepEqual(classifyFirstBytes(bytes), { kind: "other" });
  assert.deepEqual(classifyFirstBytes(Buffer.from("GET / HTTP/1.1")), { kind: "http" });
});
