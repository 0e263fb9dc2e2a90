import { attempt, Flaw } from "../manifests/flaw.ts";
import { type Token, tokenize } from "./lexer.ts";

/** Takes the place of what a template computes. */
export const HOLE = "\uffff";

const MAX_BRANCHES = 10;

/** An `if` that is open: the text before it, and that of each branch so far. */
interface Choice {
  before: string;
  branches: string[];
}

/**
 * What a template spells out, without running it: its text with no tags, and a hole for each expression. The first
 * outline takes the first branch of every `if`, the second the second, and so on.
 */
export function outlinesOf(template: string, extraCurly: boolean): string[] {
  const tokens = attempt(() => tokenize(template, extraCurly));
  if (tokens instanceof Flaw) return [];
  return [...new Set(Array.from({ length: MAX_BRANCHES }, (_, branch) => outline(tokens, branch)))];
}

function outline(tokens: Token[], branch: number): string {
  const open: Choice[] = [];
  let text = "";
  for (const [index, { type, text: written }] of tokens.entries()) {
    if (type === "text") text += written;
    if (type === "print") text += HOLE;
    const tag = (type === "tag" && tokens[index + 1]?.text) || "";
    if (/^(if|for|b64encode|filter|macro)$/.test(tag)) {
      open.push({ before: text, branches: [] });
      text = "";
    } else if (tag === "elif" || tag === "else") {
      open.at(-1)?.branches.push(text);
      text = "";
    } else if (/^end(if|for|b64encode|filter|macro)$/.test(tag)) {
      const { before, branches } = open.pop() ?? { before: "", branches: [] };
      const chosen = branches[branch] ?? text;
      // What is encoded or filtered becomes one value, however it is indented.
      const asValue = chosen.includes(HOLE) ? HOLE : chosen.replace(/\s/g, "");
      text = before + (tag === "endif" || tag === "endfor" ? chosen : tag === "endmacro" ? "" : asValue);
    }
  }
  return text;
}
