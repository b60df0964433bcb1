import type { Static } from "typebox";
import { exactlyOne, flag, object, optional, text, type ValidationRule } from "./fields.ts";
import type { Ecosystem } from "./package-ref.ts";

/** Neither can begin with a dash, or name a range, a tag, a URL or a path. */
const EXACT: Record<Ecosystem, { pattern: string; example: string }> = {
  npm: {
    pattern: "^(@[a-z0-9][a-z0-9._-]*/)?[A-Za-z0-9][A-Za-z0-9._-]*@[0-9]+[.][0-9]+[.][0-9]+(-[0-9A-Za-z.-]+)?$",
    example: "@scope/server@1.2.3",
  },
  pypi: {
    pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*([[][A-Za-z0-9._,-]+])?==[0-9][0-9A-Za-z.!+]*$",
    example: "server==1.2.3",
  },
};

function exactVersion(ecosystem: Ecosystem, description: string): ReturnType<typeof text> {
  const { pattern, example } = EXACT[ecosystem];
  const rule = { rule: `self.matches('${pattern}')`, message: `write a name and an exact version, such as ${example}` };
  return text(`${description}, such as ${example}.`, 256, { "x-kubernetes-validations": [rule] });
}

const sources = {
  npm: optional(exactVersion("npm", "An npm package at an exact version")),
  pypi: optional(exactVersion("pypi", "A PyPI package at an exact version, with any extras")),
};

export const serverPackage = object(
  {
    ...sources,
    bin: optional(
      text("Which of the package's programs to start. Unset: its only one, or the one with its name.", 128, {
        pattern: "^[A-Za-z0-9_][A-Za-z0-9._-]*$",
      }),
    ),
    allowScripts: optional(flag("Runs the install scripts of an npm package and its dependencies. Unset: false.")),
  },
  {
    description: "A package to run in place of an image.",
    "x-kubernetes-validations": [
      ...(exactlyOne(sources)["x-kubernetes-validations"] ?? []),
      {
        rule: "!has(self.allowScripts) || has(self.npm)",
        message: "a PyPI package is installed from wheels, which have no scripts; remove allowScripts",
        fieldPath: ".allowScripts",
      },
    ],
  },
);

export const packageRules: ValidationRule[] = [
  {
    rule: "!has(self.__package__) || !has(self.image)",
    message: "a package runs on the installation's base image; remove image, or remove package",
    fieldPath: ".image",
  },
  {
    rule: "!has(self.__package__) || !has(self.command)",
    message: "a package brings its own program; choose one with package.bin, and put its arguments in args",
    fieldPath: ".command",
  },
];

export type PackageSpec = Static<typeof serverPackage>;
