// The demo is built on the test harness, which is outside the type-checked source.
await import(import.meta.resolve("../test/support/cluster/demo.ts"));
