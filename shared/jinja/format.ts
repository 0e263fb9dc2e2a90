import { type Exact, isList, isMap } from "#engines/sync/manifests/exact.ts";
import { Flaw } from "#engines/sync/manifests/flaw.ts";
import { type Arguments, data, fieldOf, limitSize, map, number, numeric, text } from "./values.ts";

/** Python rounds a tie to the even digit, and does so on the float's exact value. */
export function fixed(value: number, decimals: number): string {
  if (decimals < 0 || decimals > 20) throw new Flaw("a number of decimals must be from 0 to 20");
  // Only an odd multiple of 1 / 2^(decimals + 1) lies exactly halfway.
  const isTie = Math.abs((value * 2 ** (decimals + 1)) % 2) === 1;
  const truncated = value.toFixed(decimals + 1).replace(/\.?\d$/, "");
  return isTie && /[02468]$/.test(truncated) ? truncated : value.toFixed(decimals);
}

interface Style {
  flags?: string | undefined;
  width?: string | undefined;
  precision?: string | undefined;
  type?: string | undefined;
}

function digits(value: Exact, { type, precision }: Style): string {
  const whole = numeric(value);
  if (type === "f") return fixed(number(value), Number(precision ?? 6));
  if (type === "d" || type === "i" || type === "x") {
    return (typeof whole === "bigint" ? whole : BigInt(Math.trunc(number(value)))).toString(type === "x" ? 16 : 10);
  }
  return text(value).slice(0, Number(precision ?? Infinity));
}

function styled(value: Exact, style: Style): string {
  const [body, width] = [digits(value, style), Number(style.width ?? 0)];
  limitSize(width);
  if (style.flags?.includes("-")) return body.padEnd(width);
  return style.flags?.includes("0") && style.type !== "s" ? zeroFill(body, width) : body.padStart(width);
}

export function zeroFill(body: string, width: number): string {
  limitSize(width);
  const sign = /^[-+]?/.exec(body)?.[0] ?? "";
  return sign + body.slice(sign.length).padStart(width - sign.length, "0");
}

/** Replaces each placeholder, within the limit on size. */
function fill(template: string, pattern: RegExp, replace: (found: RegExpExecArray) => string): string {
  let [result, position] = ["", 0];
  for (const found of template.matchAll(pattern)) {
    result += template.slice(position, found.index) + replace(found);
    position = found.index + found[0].length;
    limitSize(result.length);
  }
  return result + template.slice(position);
}

function required<T>(value: T | undefined): T {
  if (value === undefined) throw new Flaw("a format has a placeholder with no value");
  return value;
}

const PERCENT =
  /%(?:%|(?:\((?<name>\w+)\))?(?<flags>[-0]{0,2})(?<width>[1-9]\d*)?(?:\.(?<precision>\d+))?(?<type>[sdifx]))?/g;

/** `"%s-%02d" % values` */
export function percentFormat(template: string, values: Exact): string {
  const positional = isList(values) ? values : [values];
  let used = 0;
  const result = fill(template, PERCENT, ({ 0: whole, groups = {} }) => {
    if (whole === "%%") return "%";
    if (whole === "%") throw new Flaw("a format may use only %s, %d, %f and %x");
    return styled(required(groups.name ? fieldOf(map(values), groups.name) : positional[used++]), groups);
  });
  if (used < positional.length && !isMap(values)) throw new Flaw("a format has more values than placeholders");
  return result;
}

const BRACES =
  /\{\{|\}\}|\{(?<name>\w*)(?::(?<flags>0?)(?<width>[1-9]\d*)?(?:\.(?<precision>\d+))?(?<type>[dfx]))?\}|[{}]/g;

/** `"{}-{name}".format(…)` */
export function braceFormat(template: string, { positional, named }: Arguments): string {
  let used = 0;
  return fill(template, BRACES, ({ 0: whole, groups = {} }) => {
    if (whole === "{{" || whole === "}}") return whole.charAt(0);
    if (groups.name === undefined) throw new Flaw("a format may use only {}, {0}, {name}, {:d}, {:f} and {:x}");
    const value = /^\d*$/.test(groups.name) ? positional[Number(groups.name || used++)] : named.get(groups.name);
    return styled(data(required(value)), groups);
  });
}
