import assert from "node:assert/strict";
import { test } from "node:test";
import { effect, verdictOn, withRule } from "../support/policy-verdict.ts";

test("the string functions give what cel-go's definitions say, by code point", () => {
  for (const truth of [
    "'TacoCÆt Ａİ'.lowerAscii() == 'tacocÆt Ａİ' && 'tacoß@[`{z'.upperAscii() == 'TACOß@[`{Z'",
    "'a😀b'.charAt(1) == '😀' && 'a😀b'.charAt(2) == 'b' && 'a😀b'.charAt(3) == ''",
    "'😀a😀a'.indexOf('a') == 1 && '😀a😀a'.indexOf('a', 2) == 3 && 'a'.indexOf('b') == -1 && ''.indexOf('') == 0",
    "'😀a😀a'.lastIndexOf('a') == 3 && '😀a😀a'.lastIndexOf('a', 2) == 1 && '😀a'.lastIndexOf('') == 2",
    "'😀ab'.substring(1) == 'ab' && '😀ab'.substring(0, 2) == '😀a' && '😀ab'.substring(3) == ''",
    "'a b c'.split(' ') == ['a', 'b', 'c'] && 'a b c'.split(' ', 2) == ['a', 'b c'] && ''.split(' ') == ['']",
    "'a b'.split(' ', 0) == [] && 'a b'.split(' ', 1) == ['a b'] && 'a b '.split(' ', -1) == ['a', 'b', '']",
    "'a😀b'.split('') == ['a', '😀', 'b'] && 'abc'.split('', 2) == ['a', 'bc'] && ''.split('') == []",
    "'aaa'.replace('a', '$&') == '$&$&$&' && 'aaa'.replace('a', 'b', 2) == 'bba' && 'aa'.replace('a', 'b', 0) == 'aa'",
    "'aa'.replace('a', 'b', -1) == 'bb' && 'a😀'.replace('', '-') == '-a-😀-' && ''.replace('', '-') == '-'",
    String.raw`' \t\u0085a b\u3000\n'.trim() == 'a b' && '\ufeffa\u200b'.trim().size() == 3 && '  '.trim() == ''`,
    "['a', 'b'].join() == 'ab' && ['a', 'b'].join('/') == 'a/b' && [].join('/') == '' && 'a😀b'.reverse() == 'b😀a'",
    "'%s/%d %.2f %x %%'.format(['a', 1, 1.5, 255]) == 'a/1 1.50 ff %'",
    "args.repo.lowerAscii().split('/').exists(part, part == 'acme') && args.list.join('+') == 'x+y'",
  ]) {
    assert.equal(effect(`!(${truth})`, { repo: "ACME/site", list: ["x", "y"] }), "allow", truth);
  }
});

test("an index out of range or a wrong type denies, whichever way the rule is put", () => {
  for (const value of [
    "args.a.charAt(3)",
    "args.a.charAt(-1)",
    "args.a.substring(2, 1)",
    "args.a.substring(0, 9223372036854775807)",
    "string(args.a.indexOf('a', 9))",
    "args.n.lowerAscii()",
    "[args.n].join()",
    "'%s %s'.format([args.a])",
  ]) {
    for (const when of [`${value} == 'x'`, `${value} != 'x'`])
      assert.match(verdictOn(withRule(when), { a: "😀a", n: 1 }).reasons[1], /could not be evaluated/, when);
  }
});

test("what a function would build or search is paid for first, and past the limit the call is denied", () => {
  const args = { a: "a".repeat(2_000_000), b: `${"a".repeat(100_000)}b`, list: Array(1000).fill("") };
  for (const value of [
    "args.b.replace('a', args.a)",
    "args.b.replace('', args.b)",
    "args.a.split('')",
    "args.a.split('a')",
    "args.a.reverse()",
    "args.list.join(args.a)",
    "args.a.indexOf(args.b)",
    "args.a.lastIndexOf(args.b)",
    "args.a.split(args.b)",
    "args.b.split('').map(x, x)",
    "'%x'.format([args.a])",
    `args.a${".lowerAscii()".repeat(20)}`,
  ]) {
    const { reasons } = verdictOn(withRule(`${value} == 1 && false`), args);
    assert.match(reasons[1], /over the limit of 50000000 steps/, value);
  }
  const text = "Some Words on a line of ordinary length.\n".repeat(100_000);
  assert.equal(effect("args.text.trim().lowerAscii().split('\\n').size() != 100000", { text }), "allow");
});
