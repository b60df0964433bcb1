const WORD = /[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g;
const MAX_NAME_LENGTH = 128;

const anyOf = (words: string): string => `(?:${words.trim().split(/\s+/).join("|")})`;

// A name is matched as its words in lower case, each after a `_`.

/** As the last word, these say something about a credential or a token, and are not one. */
const DESCRIPTION = anyOf(`
  id sid uid arn name username user label description type kind format scheme method mode algorithm alg version
  path file filename dir url uri endpoint domain host region ref reference prefix pattern field column scope policy
  provider source store status state enabled events length size count limit budget ttl lifetime expiry expiration
  at date days seconds amount balance price address mint symbol decimals in out`);
/** As last words, these leave the meaning of the name as it was. */
const ENCODING = anyOf("value string text data content header payload code json pem hex base b raw");
/** Before `key`, these make it a credential. */
const SECRET_KEY = anyOf(`
  api access secret private priv signing signer encryption decryption master root admin auth client consumer app
  application account service role subscription license licence session shared ssh tls ssl hmac write wallet`);
/** Before `key` or `token`, these make it a name, a position or a count, whatever it looks like. */
const ORDINARY = anyOf(`
  page paging pagination next continuation continue cursor sync delta idempotency dedup deduplication public pub sort
  partition primary foreign range row cache object issue project space max min total num budget sell buy from to`);

const matching = (source: string): RegExp => new RegExp(source);
const ENDS_IN_DESCRIPTION = matching(`_${DESCRIPTION}s?$`);
const ENDS_IN_ENCODING = matching(`(?:_${ENCODING})+$`);
const ENDS_IN_ORDINARY = matching(`_${ORDINARY}_?(?:key|token)s?$`);
const CREDENTIAL = matching(
  `(?:pass(?:word|wd|_?phrase|code)|secret|_cred(?:ential)?|_${SECRET_KEY}_?key|_(?:api|access|auth|refresh)_?token)s?(?:_|$)` +
    "|_(?:auth|authori[sz]ation|cookies?|jwt|bearer|t?otp|mnemonic|seed_phrase|cvv|cvc|(?:db|user|smtp|ssh)_pass)$",
);

const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const SSH_PUBLIC_KEY = /^(?:ssh|ecdsa)-[\w-]+ AAAA[^\n]*\n?$/;
/** A currency's symbol or contract address. */
const ASSET = /^(?:[A-Z]{2,6}|0x[0-9a-fA-F]{40})$/;

/** Says of a value whether it is a credential. */
export type CredentialTest = (value: unknown) => boolean;

const isText = (value: unknown, form: RegExp): boolean => typeof value === "string" && form.test(value);

const asText = (value: unknown): unknown => (typeof value === "number" ? String(value) : value);

/** Models often send a count as text. */
function isCountOrAssets(value: unknown): boolean {
  if (Array.isArray(value)) return value.every((item) => isText(item, ASSET));
  return typeof value === "number" || isText(value, /^\d{1,7}$/);
}

/** One long word of letters and digits, unlike a path, a file name, a UUID or a key with colons. */
function looksGenerated(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(looksGenerated);
  if (typeof value !== "string" || !/^(?:[\w-]{20,512}|[A-Za-z0-9+/]{20,512}={1,2})$/.test(value)) return false;
  return (
    !ASSET.test(value) && value.split(/[_-]/).some((part) => part.length >= 20 && /\d/.test(part) && /\D/.test(part))
  );
}

/** How to tell whether what goes by this name is a credential. Nothing if it never is. */
export function credentialTestFor(name: string): CredentialTest | undefined {
  const words = `_${name.slice(-MAX_NAME_LENGTH).match(WORD)?.join("_")}`.toLowerCase();
  // Vault's AppRole calls its password so. Elsewhere it is a secret's name.
  if (words.endsWith("_secret_id")) return (value) => isText(value, UUID);
  if (ENDS_IN_DESCRIPTION.test(words)) return undefined;
  const stem = words.replace(ENDS_IN_ENCODING, "");
  if (CREDENTIAL.test(stem)) return (value) => !isText(value, SSH_PUBLIC_KEY);
  if (ENDS_IN_ORDINARY.test(stem)) return undefined;
  if (stem.endsWith("_pwd")) return (value) => !isText(value, /^\/[\w./-]*$/);
  if (stem.endsWith("_pin")) return (value) => isText(asText(value), /^\d{4,12}$/);
  if (stem.endsWith("_tokens")) return (value) => !isCountOrAssets(value);
  if (stem.endsWith("token")) return (value) => !isText(value, ASSET);
  // An environment variable such as STRIPE_KEY.
  if (/^[A-Z0-9_]+_KEY$/.test(name)) return () => true;
  return /_(?:key|token|auth|authori[sz]ation|cookie|pwd)s?(?:_|$)/.test(stem) ? looksGenerated : undefined;
}
