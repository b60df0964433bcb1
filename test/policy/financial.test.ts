import assert from "node:assert/strict";
import { test } from "node:test";
import { FINANCIAL_MATCHERS } from "../../policy/match/financial.ts";

/** Each country of SWIFT's IBAN registry, then the runs of digits (n), letters (a) or either (c) of its accounts. */
const REGISTRY = `
  AD8n12c AE19n AL8n16c AT16n AZ4a20c BA16n BE12n BG4a6n8c BH4a14c BI23n BR23n1a1c BY4c4n16c CH5n12c CR18n CY8n16c
  CZ20n DE18n DJ23n DK14n DO4c20n EE16n EG25n ES20n FI14n FK2a12n FO14n FR10n11c2n GB4a14n GE2a16n GI4a15c GL14n
  GR7n16c GT24c HN4a20n HR17n HU24n IE4a14n IL19n IQ4a15n IS22n IT1a10n12c JO4a4n18c KW4a22c KZ3n13c LB4n20c LC4a24c
  LI5n12c LT16n LU3n13c LV4a13c LY21n MC10n11c2n MD20c ME18n MK3n10c2n MN16n MR23n MT4a5n18c MU4a19n3a NI4a20n NL4a10n
  NO11n OM3n16c PK4a16c PL24n PS4a21c PT21n QA4a21c RO4a16c RS18n RU14n15c SA2n18c SC4a20n3a SD14n SE20n SI15n SK20n
  SM1a10n12c SO19n ST21n SV4a20n TL19n TN20n TR6n16c UA6n19c VA18n VG4a16n XK16n YE4a4n18c`;

function ibanOf(country: string, account: string): string {
  const digits = `${account}${country}00`.replace(/[A-Z]/g, (letter) => String(Number.parseInt(letter, 36)));
  return country + String(98n - (BigInt(digits) % 97n)).padStart(2, "0") + account;
}

test("an IBAN of each country of the registry is found, and none of another length", () => {
  const entries = REGISTRY.trim().split(/\s+/);
  assert.equal(entries.length, 89);
  for (const entry of entries) {
    const country = entry.slice(0, 2);
    const account = entry.slice(2).replace(/(\d+)(\D)/g, (_, count, kind) => (kind === "n" ? "7" : "K").repeat(count));
    const iban = ibanOf(country, account);
    for (const written of [iban, iban.replace(/.{4}(?=.)/g, "$& ")])
      assert.deepEqual([...FINANCIAL_MATCHERS.ibans.spans(written)], [{ start: 0, end: written.length }], written);
    for (const other of [account.slice(1), `${account}7`])
      assert.equal(FINANCIAL_MATCHERS.ibans.test(ibanOf(country, other)), false, entry);
  }
});

/** Of the ten last digits, exactly one passes Luhn's check. */
const cardsFound = (prefix: number, length: number) =>
  [...Array(10).keys()].filter((last) =>
    FINANCIAL_MATCHERS["card-numbers"].test(`${prefix}`.padEnd(length - 1, "0") + last),
  ).length;

test("both ends of each issuer's ranges are found at its lengths, and their neighbours are not", () => {
  const issuers: [name: string, prefixes: number[], lengths: number[]][] = [
    ["Visa", [40, 49], [16, 19]],
    ["Mastercard", [51, 55, 2221, 2720], [16]],
    ["American Express", [34, 37], [15]],
    ["Diners Club", [300, 305, 36, 38, 39], [14, 16, 19]],
    ["Discover", [6011, 644, 649, 65], [16, 19]],
    ["JCB", [3528, 3589], [16, 19]],
    ["Mir", [2200, 2204], [16, 17, 18, 19]],
    ["UnionPay", [620, 6292, 8100, 8171], [16, 17, 18, 19]],
    ["Maestro", [5018, 5020, 5038, 5893, 6304, 6390, 670, 679], [16, 17, 18, 19]],
    ["nobody", [2205, 2220, 2721, 3527, 3590, 8099, 8172], []],
  ];
  for (const [name, prefixes, lengths] of issuers)
    for (const prefix of prefixes)
      for (let length = 13; length <= 20; length++)
        assert.equal(cardsFound(prefix, length), Number(lengths.includes(length)), `${name} ${prefix}, ${length}`);
});

test("a number is found whichever space separates its groups", () => {
  for (const space of [" ", "\u00a0", "\u2007", "\u2009", "\u202f"]) {
    assert.ok(FINANCIAL_MATCHERS["card-numbers"].test("4111 1111 1111 1111".replaceAll(" ", space)));
    assert.ok(FINANCIAL_MATCHERS.ibans.test("DE89 3704 0044 0532 0130 00".replaceAll(" ", space)));
  }
});
