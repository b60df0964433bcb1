import { flag, keyedList, object, optional, text, type ValidationRule } from "./fields.ts";
import { IS_STDIO } from "./transport.ts";

/** Variables by which a caller could run code of their own, or choose where the server's traffic goes and whom it trusts. */
const RESERVED = [
  "(LD|DYLD|GLIBC|MALLOC|NODE|NPM_CONFIG|YARN|BUN|DENO|UV|PIP|BASH|OPENSSL|SSL|XDG|DOTNET|CORECLR|COMPLUS|GEM|BUNDLE|LUA|MCP_PROVIDER|MCP_POD)_.*",
  "(PYTHON|PERL|RUBY|GIT_(CONFIG|SSH|SSL|EXEC|EXTERNAL|PROXY|TEMPLATE)).*",
  ".*(_PROXY|_CA_BUNDLE|_ASKPASS|JAVA_OPTIONS|JAVA_OPTS|JAVA_TOOL_OPTIONS)",
  "(CLASS|GCONV_|LOC|NLS|CD)?PATH|(JAVA_)?HOME|TMPDIR|SHELL|SHELLOPTS|BASHOPTS|ENV|IFS|PS4|ZDOTDIR|PAGER|EDITOR|PHPRC|GODEBUG|HOSTALIASES|SSLKEYLOGFILE",
];

const userSecret = object({
  env: text("The variable that holds it.", 128, {
    pattern: "^[A-Za-z_][A-Za-z0-9_]*$",
    "x-kubernetes-validations": RESERVED.map((names) => ({
      rule: `!self.matches('(?i)^(${names})$')`,
      message: "this variable controls how a process runs or connects, so callers may not set it",
    })),
  }),
  description: optional(text("What the person is asked for.", 512)),
});

export const userSecretFields = {
  userSecrets: optional(
    keyedList(userSecret, "env", "For Stdio, what each caller types in, and only their processes get.", 16, {
      minItems: 1,
    }),
  ),
  noFileOrCommandTools: optional(
    flag("Declares that no tool reads files or runs commands, which allows userSecrets where processes are not apart."),
  ),
};

export const userSecretRules: ValidationRule[] = [
  {
    rule: `!has(self.userSecrets) || ${IS_STDIO}`,
    message: "only a Stdio server has a process for each caller; remove userSecrets",
    fieldPath: ".userSecrets",
  },
  {
    rule: "!has(self.userSecrets) || !has(self.transport.isolation) || self.transport.isolation != 'Shared'",
    message: "a process that all callers share cannot hold one caller's secrets; use isolation Session or Caller",
    fieldPath: ".userSecrets",
  },
  {
    rule: "!has(self.userSecrets) || !has(self.env) || !self.userSecrets.exists(s, self.env.exists(e, e.name == s.env))",
    message: "env sets one of these variables too; remove it there",
    fieldPath: ".userSecrets",
  },
  {
    rule: "!has(self.noFileOrCommandTools) || has(self.userSecrets)",
    message: "this bears only on userSecrets; remove it",
    fieldPath: ".noFileOrCommandTools",
  },
];
