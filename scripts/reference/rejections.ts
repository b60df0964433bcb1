import { Rejection, REJECTIONS } from "../../gateway/request/rejection.ts";
import { STATUS_OF_RULE } from "../../lib/auth/result.ts";
import { code, escaped, type Page, table } from "./markdown.ts";

export function rejectionsPage(): Page {
  const rows = Object.keys({ ...REJECTIONS, ...STATUS_OF_RULE }).map((name) => {
    const { status, rpcCode, gate, logReason } = new Rejection(name as Rejection["code"], "").details;
    const verdict = gate ? [code(gate), code(`default:${name}`)] : ["", "no verdict"];
    return [code(name), String(status), String(rpcCode), ...verdict, escaped(logReason)];
  });
  const blocks = [table(["Code", "Usual HTTP status", "Usual JSON-RPC error", "Gate", "Rule", "Logged reason"], rows)];
  return {
    name: "rejections",
    title: "Requests rejected before any policy",
    source: "gateway/request/rejection.ts",
    blocks,
  };
}
