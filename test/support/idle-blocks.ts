/** Values that would stop nothing, and a part of the advice for each. */
export const IDLE_VALUES: [field: "principals" | "tenants" | "tools", value: string, advice: RegExp][] = [
  ["principals", "user:", /names nobody/],
  ["principals", "group: dba", /names nobody/],
  ["principals", "*", /not a glob/],
  ["principals", "group:eng-*", /not a glob/],
  ["principals", "ann ", /ends with a space/],
  ["principals", "ann,bob", /is one item/],
  ["principals", "user:ann, user:bob", /is one item/],
  ["principals", "Group:dba", /unknown prefix/],
  ["tenants", "acme-?", /not a glob/],
  ["tenants", "acme - globex", /is one item/],
  ["tools", "a,b", /is one item/],
  ["tools", "^read_.*", /regular expression/],
  ["tools", "db/query", /name the server/],
  ["tools", "hangar_call", /MCPGateway's own/],
];

/** Odd names that a block must still be able to give. */
export const ODD_VALUES = {
  principals: ["system:serviceaccount:a:b", "cn=a,dc=b", "user:cn=a,dc=b", "group:Sales, EMEA", "ann[*]"],
  tenants: ["Acme[,] Inc."],
  tools: ["db[/]query", "hangar[_]own", "read[ ]file"],
};
