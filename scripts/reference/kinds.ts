import { GROUP, VERSION } from "../../crds/common.ts";
import { type KindDefinition, KINDS } from "../../crds/kinds.ts";
import { code, codes, escaped, folded, link, type Page, table } from "./markdown.ts";
import { childrenOf, descendantsOf, descriptionOf, type Field, fieldTable, ruleTable, type Schema } from "./schema.ts";

const SHARED_PAGE = "shared-fields";
const SOURCE = "crds/";
const AS_IN_KUBERNETES = /^(affinity|tolerations|topologySpreadConstraints|volumes|volumeMounts|\w+SecurityContext)$/;

/** A field of a spec that has fields of its own, with the kinds in which those are the same. */
interface Block extends Field {
  kinds: string[];
}

const definitions: KindDefinition[] = Object.values(KINDS);

function blocksOf({ kind, spec }: KindDefinition): Block[] {
  const fields = childrenOf(spec as Schema).filter(({ schema }) => childrenOf(schema).length > 0);
  return fields.map((field) => ({ ...field, kinds: [kind] }));
}

function sharedBlocks(): Map<string, Block> {
  const alike = Map.groupBy(definitions.flatMap(blocksOf), (block) => [block.path, ...detailsOf(block)].join());
  const shared = [...alike.values()].filter((blocks) => blocks.length > 1);
  return new Map(shared.map((same) => [same[0]!.path, { ...same[0]!, kinds: same.flatMap(({ kinds }) => kinds) }]));
}

function detailsOf(block: Block): string[] {
  const fields = descendantsOf(block.schema, block.path);
  const tables = [fieldTable(fields), ruleTable([block, ...fields])];
  return AS_IN_KUBERNETES.test(block.path) ? folded("The fields, which are Kubernetes' own", tables) : tables;
}

function kindPage(definition: KindDefinition, shared: Map<string, Block>): Page {
  const { kind, plural, shortNames, columns, rules } = definition;
  const [spec, status] = [definition.spec, definition.status] as [Schema, Schema];
  const isShared = ({ path }: Field): boolean => shared.get(path)?.kinds.includes(kind) ?? false;
  const isBlock = ({ schema }: Field): boolean => childrenOf(schema).length > 0;
  const nameOf = (field: Field): string =>
    isBlock(field) ? link(code(field.path), field.path, isShared(field) ? SHARED_PAGE : undefined) : code(field.path);
  const scope = definition.isClusterScoped ? "Cluster" : "Namespace";
  return {
    name: kind.toLowerCase(),
    title: kind,
    source: SOURCE,
    blocks: [
      escaped(definition.description),
      table(
        ["apiVersion", "Scope", "Plural", "Short names", "`kubectl scale`"],
        [[code(`${GROUP}/${VERSION}`), scope, code(plural), codes(shortNames), definition.isScalable ? "yes" : ""]],
      ),
      "## Spec",
      fieldTable(childrenOf(spec), nameOf),
      ruleTable([
        { path: "metadata", schema: { "x-kubernetes-validations": rules } },
        { path: "spec", schema: spec },
        ...childrenOf(spec).filter((field) => !isBlock(field)),
      ]),
      ...blocksOf(definition)
        .filter((block) => !isShared(block))
        .flatMap((block) => [`### ${block.path}`, descriptionOf(block.schema), ...detailsOf(block)]),
      "## Status",
      fieldTable(
        descendantsOf(status)
          .filter(({ path }) => !path.startsWith("conditions["))
          .map((field) => ({ ...field, isRequired: false })),
      ),
      "## Columns of kubectl get",
      table(
        ["Column", "From", "Only with"],
        columns.map(({ name, jsonPath, priority }) => [name, code(jsonPath), priority ? code("-o wide") : ""]),
      ),
    ],
  };
}

export function kindPages(): Page[] {
  const shared = sharedBlocks();
  const blocks = [...shared.values()].flatMap((block) => [
    `## ${block.path}`,
    `In the spec of ${block.kinds.map((kind) => link(kind, "Spec", kind.toLowerCase())).join(", ")}.`,
    ...detailsOf(block),
  ]);
  return [
    ...definitions.map((definition) => kindPage(definition, shared)),
    { name: SHARED_PAGE, title: "Fields that kinds share", source: SOURCE, blocks },
  ];
}
